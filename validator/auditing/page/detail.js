// One row, with its findings in their source.

let opened = null;

function setUpDetail() {
  const close = (event) => { event.preventDefault(); go(NO_ROW); };
  $("close").onclick = $("detail").oncancel = close;
  $("detail").onclose = () => { if (opened && !$("detail").open) go(NO_ROW); };
}

async function showRow() {
  const named = (name) => rows.find((one) => name(one.submission) === view.row && one.nth === (parseInt(view.nth) || 1));
  const asked = view, row = named(short) ?? named(String);
  $("missing").replaceChildren(make("span", {}, view.row !== null && !row && `This report has no row named ${view.row}.`));
  if (!row) return closeRow();
  const block = document.querySelectorAll("script.details")[Math.floor(row.index / about.blockRows)];
  const detail = (await unpack(block))[row.index % about.blockRows], files = new Map(detail.files);
  if (asked.row !== view.row || asked.nth !== view.nth) return;
  opened = { row, files, places: [], chosen: null };
  $("name").replaceChildren(make("span", { className: row.verdict }, row.verdict), make("span", {}, ` ${short(row.submission)}`));
  $("findings").replaceChildren(
    ...(detail.findings.length ? detail.findings.map(findingArticle) : [make("p", {}, "No findings.")]),
    ...rowFacts(row, detail).filter(([, value]) => value).map(([name, value]) => make("p", { className: "dim" }, make("b", {}, name), ` ${value}`)));
  $("source").hidden = !opened.places.length;
  if (!$("detail").open) $("detail").showModal();
  $("findings").scrollTo(0, 0);
  showPlace();
}

function closeRow() {
  const row = opened?.row;
  opened = null;
  if (!$("detail").open) return;
  $("detail").close();
  // The browser returns the focus to what opened the row. After a link or a dot, nothing did.
  const line = [...$("rows").tBodies[0].rows].find((one) => one.row === row);
  if (line && (document.activeElement === document.body || $("detail").contains(document.activeElement))) focusLine(line);
}

function findingArticle(finding) {
  const link = (where) => {
    if (!where.line || !opened.files.has(where.path)) return where.label && make("p", {}, where.label);
    const place = { ...where, reason: where.label || finding.message, level: finding.level, rule: finding.rule }, several = opened.files.size > 1;
    const onclick = () => {
      opened.chosen = place;
      go({ line: place.line, file: several ? place.path : null }, { replace: true });
      showPlace();
    };
    place.button = make("button", { onclick }, `${several ? `${place.path}, ` : ""}line ${place.line}${place.label ? `: ${place.label}` : ""}`);
    opened.places.push(place);
    return place.button;
  };
  const remark = finding.cleared ? "Other evidence cleared this finding, so it is only a note." : "waived" in finding ? `Waived: ${finding.waived}` : finding.help;
  return make("article", { className: finding.level },
    make("b", {}, `${finding.level}[${finding.rule}]`), make("p", {}, finding.message),
    link(finding), ...(finding.related || []).map(link), finding.detail && make("pre", {}, finding.detail), make("p", { className: "dim" }, remark));
}

function rowFacts(row, detail) {
  const floorLine = (floor) => [`${floor.of} time`, `${duration(floor.time_s)}${floor.label ? ` for ${floor.label}` : ""}; floor ` +
    `${duration(floor.hard_s)} for any algorithm` +
    (floor.reference_s ? `, ${duration(floor.reference_s)} for the reference's work (${floor.bound}-bound)` : "") +
    ` on ${floor.gpu || "the fastest known GPU"}`];
  return [
    ["in the scores", counting(row)], ["run", row.run], ["claims", duration(row.time) + (row.mean && `, the geometric ${row.mean}`)],
    ["record", detail.origin], ["id", row.id], ["problem", detail.problem], ["source hash", detail.hash], ["run on", detail.gpu],
    ...row.places.map((place) => ["also in", short(place)]),
    ...detail.stages.map((stage) => [`${stage.name} stage`, stage.status + (stage.note ? `: ${stage.note}` : "")]),
    ...detail.floors.map(floorLine),
  ];
}

// Shows the line that the address names, or else the first that fits the filters, with its reason under it.
function showPlace() {
  if (!opened?.places.length) return;
  const isAsked = (place) => place && `${place.line}` === view.line && (view.file ?? place.path) === place.path;
  const asked = [opened.chosen, ...opened.places].find(isAsked), place = asked || opened.places.find((one) => isOf(one, view)) || opened.places[0];
  for (const other of opened.places) other.button.setAttribute("aria-pressed", other === place);
  const source = $("source"), lines = opened.files.get(place.path);
  source.replaceChildren();
  lines.forEach(([number, text], at) => {
    const span = number === place.line && place.span ? place.span.split("\n")[0] : "", start = span ? text.indexOf(span) : -1;
    const parts = start < 0 ? [text] : [text.slice(0, start), make("mark", {}, span), text.slice(start + span.length)];
    const gap = number !== (at ? lines[at - 1][0] : 0) + 1;
    source.appendChild(make("div", { className: number === place.line ? "here" : gap ? "gap" : "" }, ...parts)).dataset.line = number;
    if (number === place.line) source.append(make("p", { className: place.level }, place.reason));
  });
  const here = source.querySelector(".here");
  if (here) source.scrollTo(0, here.offsetTop - Math.max(source.clientHeight - here.offsetHeight - here.nextSibling.offsetHeight, 0) / 3);
  if (asked) place.button.scrollIntoView({ block: "nearest" });
}
