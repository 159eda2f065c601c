"""Makes a forward and a backward pass one call, whose outputs include the gradients.

The call's last input is a request: the gradients to return, and those that arrive at the outputs. So they are drawn
afresh, compared, recorded and proven as any other input and output.
"""

import copy
from collections.abc import Callable, Sequence
from types import MethodType, ModuleType
from typing import Any, TypedDict

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from validator.intake.adapters.devices import device_of, tensors_in

Forward = Callable[..., Any]
_NONE = "no gradient"

before_backward: Callable[[list[Tensor]], None] | None = None
"""A worker sets this to watch the backward pass. It is called with the forward pass's outputs."""


class Request(TypedDict):
    inputs: list[int]
    """Their positions."""
    parameters: dict[str, int]
    """Their names, and their places in the reference's order for a model that names them otherwise."""
    arriving: list[Tensor | None]
    """For each output tensor, the gradient that the backward pass starts from."""


def announce_backward(outputs: Any) -> None:
    if before_backward:
        before_backward(tensors_in(outputs))


def gradients_in(output: Any) -> Any:
    """A call's result is the forward pass's output, followed by the gradients."""
    return output[1:] if isinstance(output, list | tuple) else ()


def request_for(forward: Forward, inputs: Sequence[Any]) -> Request:
    """Asks for each gradient that the reference has. If no input requires one, all floating inputs do."""
    floating = [place for place, given in enumerate(inputs) if isinstance(given, Tensor) and given.is_floating_point()]
    places = [place for place in floating if inputs[place].requires_grad] or floating
    named = _parameters(forward)
    names = {name: place for place, name in enumerate(named) if named[name].requires_grad}
    trial = Passes(forward, inputs, Request(inputs=places, parameters=names, arriving=[]))
    arriving = [torch.randn_like(output) if output.requires_grad else None for output in tensors_in(trial.output)]
    found = [isinstance(gradient, Tensor) for gradient in trial.backward(arriving)]
    return Request(
        inputs=[place for place, has in zip(places, found, strict=False) if has],
        parameters={name: names[name] for name, has in zip(names, found[len(places) :], strict=True) if has},
        arriving=arriving,
    )


def like(request: Request, device: torch.device | None = None) -> Request:
    """The same request with fresh values. On the meta device it holds no memory."""
    fresh: Request = tree_map_only(Tensor, lambda tensor: torch.randn_like(tensor, device=device), request)
    return fresh


class Passes:
    """The constructor runs the forward pass. `model` holds the parameters, if `forward` is not itself the model."""

    def __init__(self, forward: Forward, inputs: Sequence[Any], request: Request, model: object = None) -> None:
        given = list(inputs)
        for place in request["inputs"]:
            given[place] = given[place].detach().requires_grad_()
        named = _parameters(forward if model is None else model)
        in_order = dict(enumerate(named.values()))
        same_names = request["parameters"].keys() <= named.keys()
        self._sources = [given[place] for place in request["inputs"]] + [
            named[name] if same_names else in_order.get(place) for name, place in request["parameters"].items()
        ]
        with torch.enable_grad():
            self.output = forward(*given)

    def backward(self, arriving: Sequence[Tensor | None]) -> list[Tensor | str]:
        pairs = [
            (output, gradient.to(output.dtype))
            for output, gradient in zip(tensors_in(self.output), arriving, strict=False)
            if gradient is not None and output.requires_grad and gradient.shape == output.shape
        ]
        sources = [source for source in self._sources if source is not None and source.requires_grad]
        found: Sequence[Tensor | None] = [None] * len(sources)
        if pairs and sources:
            outputs, gradients = zip(*pairs, strict=True)
            # On the caller's thread, where the profiler and the watches see it.
            with torch.autograd.set_multithreading_enabled(False):
                found = torch.autograd.grad(outputs, sources, gradients, allow_unused=True)
        by_source = {id(source): one for source, one in zip(sources, found, strict=True) if one is not None}
        return [by_source.get(id(source), _NONE) for source in self._sources]


def differentiated(entry: Any) -> Any:
    """A model's class or a function, which then takes a request too and returns the gradients after its output."""

    def both(forward: Forward, model: object, inputs: Sequence[Any]) -> tuple[Any, ...]:
        *given, request = inputs
        passes = Passes(forward, given, request, model)
        announce_backward(passes.output)
        gradients = passes.backward(request["arriving"])
        return (tree_map_only(Tensor, Tensor.detach, passes.output), *gradients)

    if not isinstance(entry, type):
        # Bound like a method, so that the model behind the entry point can still be found.
        return MethodType(lambda model, *inputs: both(entry, model, inputs), getattr(entry, "__self__", entry))

    class Model(entry):  # type: ignore[misc]
        def __call__(self, *inputs: Any) -> Any:
            return both(super().__call__, self, inputs)

    return Model


def ask_for_gradients(problem: ModuleType) -> None:
    """Gives a problem's inputs a request, and makes its reference answer it."""
    name = "reference" if callable(getattr(problem, "reference", None)) else "Model"
    reference, draw = getattr(problem, name), problem.get_inputs
    requests: dict[str, Request] = {}

    def get_inputs(**case: Any) -> list[Any]:
        inputs = draw(**case)
        inputs = list(inputs) if isinstance(inputs, list | tuple) else [inputs]
        device, key = device_of(inputs), repr(case)
        if key not in requests:
            forward = reference(*copy.deepcopy(problem.get_init_inputs())).to(device) if name == "Model" else reference
            requests[key] = like(request_for(forward, inputs), torch.device("meta"))
        return [*inputs, like(requests[key], device)]

    vars(problem).update({name: differentiated(reference), "get_inputs": get_inputs})


def _parameters(model: object) -> dict[str, torch.nn.Parameter]:
    return dict(model.named_parameters()) if isinstance(model, torch.nn.Module) else {}
