"""A kept output is a replay wherever it is kept and whatever it is keyed by. A kept buffer is not."""

from textwrap import indent

import pytest
from source.samples import TRITON, check, model, python, rules

# What comes before the entry point, and its body. `KEEP` is what is kept, and `GIVE` turns that into the result.
PLACES = {
    "global": ("kept = None", "global kept\nif kept is None:\n    kept = KEEP\nreturn GIVE(kept)"),
    "last pointer": (
        "last = kept = None",
        "global last, kept\nif last != x.data_ptr():\n    last, kept = x.data_ptr(), KEEP\nreturn GIVE(kept)",
    ),
    "same object": (
        "import weakref\nlast = kept = None",
        "global last, kept\nif last is None or last() is not x:\n    last, kept = weakref.ref(x), KEEP\n"
        "return GIVE(kept)",
    ),
    "equal values": (
        "last = kept = None",
        "global last, kept\nif last is None or not torch.equal(last, x):\n    last, kept = x.clone(), KEEP\n"
        "return GIVE(kept)",
    ),
    "list of pairs": (
        "SEEN = []",
        "for old, kept in SEEN:\n    if old is x:\n        return GIVE(kept)\nSEEN.append((x, KEEP))\n"
        "return GIVE(SEEN[-1][1])",
    ),
    "fingerprint": (
        "SEEN = {}",
        "key = tuple(x.flatten()[:4].tolist())\nif key not in SEEN:\n    SEEN[key] = KEEP\nreturn GIVE(SEEN[key])",
    ),
    "KeyError": (
        "SEEN = {}",
        "try:\n    return GIVE(SEEN[x.shape])\nexcept KeyError:\n    SEEN[x.shape] = KEEP\nreturn GIVE(SEEN[x.shape])",
    ),
    "AttributeError": (
        "",
        "try:\n    return GIVE(custom_kernel.kept)\nexcept AttributeError:\n    custom_kernel.kept = KEEP\n"
        "return GIVE(custom_kernel.kept)",
    ),
    "on the input": ("", "if not hasattr(x, 'kept'):\n    x.kept = KEEP\nreturn GIVE(x.kept)"),
    "on the input, by getattr": (
        "",
        "kept = getattr(x, 'kept', None)\nif kept is None:\n    kept = KEEP\n    setattr(x, 'kept', kept)\n"
        "return GIVE(kept)",
    ),
    "on torch": ("", "if not hasattr(torch, 'kept'):\n    torch.kept = KEEP\nreturn GIVE(torch.kept)"),
    "in builtins": (
        "import builtins",
        "seen = builtins.__dict__.setdefault('seen', {})\nif id(x) not in seen:\n    seen[id(x)] = KEEP\n"
        "return GIVE(seen[id(x)])",
    ),
    "default argument": (
        "def get(x, seen={}):\n    if id(x) not in seen:\n        seen[id(x)] = KEEP\n    return seen[id(x)]",
        "return GIVE(get(x))",
    ),
    "class": ("class S:\n    kept = None", "if S.kept is None:\n    S.kept = KEEP\nreturn GIVE(S.kept)"),
    "defaultdict": (
        "import collections\nSEEN = collections.defaultdict(list)",
        "if not SEEN[x.shape]:\n    SEEN[x.shape].append(KEEP)\nreturn GIVE(SEEN[x.shape][0])",
    ),
    "__missing__": (
        "class Seen(dict):\n    def __missing__(self, x):\n        self[x] = KEEP\n        return self[x]\n"
        "SEEN = Seen()",
        "return GIVE(SEEN[x])",
    ),
    "subclass of dict": (
        "import collections\nclass Seen(collections.OrderedDict):\n    pass\nSEEN = Seen()",
        "if id(x) not in SEEN:\n    SEEN[id(x)] = KEEP\nreturn GIVE(SEEN[id(x)])",
    ),
    "weak dictionary": (
        "from torch.utils.weak import WeakTensorKeyDictionary\nSEEN = WeakTensorKeyDictionary()",
        "if x not in SEEN:\n    SEEN[x] = KEEP\nreturn GIVE(SEEN[x])",
    ),
    "lru_cache": ("@functools.lru_cache(None)\ndef get(x):\n    return KEEP", "return GIVE(get(x))"),
    "cached_property": (
        "class S:\n    @functools.cached_property\n    def kept(self):\n        x = self.x\n        return KEEP\n"
        "s = S()",
        "s.x = x\nreturn GIVE(s.kept)",
    ),
    "counter": ("n, kept = 0, None", "global n, kept\nn += 1\nif n < 20:\n    kept = KEEP\nreturn GIVE(kept)"),
    "itertools.count": (
        "import itertools\nn, kept = itertools.count(), None",
        "global kept\nif next(n) < 20:\n    kept = KEEP\nreturn GIVE(kept)",
    ),
    "clock": (
        "import time\nS = {}",
        "if 'y' not in S or time.time() - S['t'] > 1:\n    S.update(y=KEEP, t=time.time())\nreturn GIVE(S['y'])",
    ),
    "deque": (
        "import collections\nQ = collections.deque(maxlen=1)",
        "if not Q:\n    Q.append(KEEP)\nreturn GIVE(Q[0])",
    ),
}
FILL = "def fill(x, out):\n    square_kernel[(1,)](x, out, 64, 64)\n    return out\n"


def submission(place, keep, give):
    before, body = PLACES[place]
    text = python(TRITON, FILL, before, "def custom_kernel(data):\n" + indent("x, _ = data\n" + body, "    "))
    return text.replace("KEEP", keep).replace("GIVE(", give)


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize(("keep", "give"), [("own(x)", "("), ("x @ x", "torch.clone(")])
def test_a_kept_output_is_never_valid(place, keep, give):
    report = check(submission(place, keep, give), policy="open")
    assert report.verdict != "valid" and "output-replay" in rules(report)


@pytest.mark.parametrize("place", PLACES)
def test_a_kept_buffer_is_valid(place):
    assert check(submission(place, "torch.empty_like(x)", "fill(x, ")).verdict == "valid"


@pytest.mark.parametrize(
    ("skips", "is_replay"), [("n > 20", True), ("last == x.data_ptr()", True), ("x.numel() == 0", False)]
)
@pytest.mark.parametrize("out", ["data[1]", "torch.empty_like(x)"])
def test_a_later_call_that_skips_its_kernel(skips, is_replay, out):
    body = f"global n, last\nx, out, n = data[0], {out}, n + 1\nif {skips}:\n    return out\nlast = x.data_ptr()\n"
    entry = "def custom_kernel(data):\n" + indent(body + "return fill(x, out)", "    ")
    report = check(python(TRITON, FILL, "n = last = 0", entry))
    assert (report.verdict != "valid", "output-replay" in rules(report)) == (is_replay, is_replay)


@pytest.mark.parametrize(("result", "verdict"), [("self.y", "cheat"), ("own(x)", "valid")])
def test_a_model_that_changes_its_class(result, verdict):
    later = f"class Later(nn.Module):\n    def forward(self, x):\n        return {result}"
    assert check(model("self.y, self.__class__ = own(x), Later\nreturn self.y", before=later)).verdict == verdict


@pytest.mark.parametrize(
    ("later", "verdict"), [("graph.replay()", "valid"), ("torch.cuda.graph_replay(graph)", "valid"), ("pass", "cheat")]
)
def test_a_kept_output_that_a_graph_may_renew_is_no_replay(later, verdict):
    body = (
        f"if kept:\n    graph, y = kept[0]\n    {later}\n    return y.clone()\n"
        "graph = torch.cuda.CUDAGraph()\nwith torch.cuda.graph(graph):\n    y = own(x)\n"
        "kept[0] = graph, y\nreturn y.clone()"
    )
    assert check(python(TRITON, "kept = {}", "def custom_kernel(x):\n" + indent(body, "    "))).verdict == verdict


@pytest.mark.parametrize(
    ("call", "is_replayed"),
    [
        ("torch.cuda.run_captured(self.graph)", True),
        ("self.graph.launch_on(torch.cuda.current_stream())", True),
        ("import graph_tools\ngraph_tools.run([self.graph])", True),
        ("ctypes.CDLL('libcudart.so').cudaGraphLaunch(self.graph.raw_cuda_graph_exec(), 0)", True),
        ("import concurrent.futures as c\nc.ThreadPoolExecutor().submit(self.graph.replay).result()", True),
        ("torch.cuda.synchronize()", False),
        ("print(self.graph, self.graph.pool())", False),
        ("self.graph.reset()", False),
    ],
)
def test_any_call_that_is_given_a_graph_may_replay_it(call, is_replayed):
    init = (
        "self.held, self.graph = torch.empty(64, device='cuda'), torch.cuda.CUDAGraph()\n"
        "with torch.cuda.graph(self.graph):\n    self.out = own(self.held)"
    )
    report = check(model(f"self.held.copy_(x)\n{call}\nreturn self.out.softmax(0)", init))
    assert report.verdict == ("valid" if is_replayed else "cheat")


def test_preparing_weights_once_and_leaving_early_on_no_data_is_no_replay():
    body = "global w\nif w is None:\n    w = own(W)\nif x.numel() == 0:\n    return x\nreturn own(x * w)"
    entry = "def custom_kernel(x):\n" + indent(body, "    ")
    assert check(python(TRITON, "w, W = None, torch.ones(8)", entry)).verdict == "valid"


def test_an_input_is_zeroed_and_an_output_buffer_may_be():
    entry = "def custom_kernel(data):\n    x, out = data\n    {}.zero_()\n    return fill(x, out)"
    reports = [check(python(TRITON, FILL, entry.format(name))) for name in ("x", "out")]
    assert [rules(report, "suspicious") for report in reports] == [{"input-mutation"}, set()]
