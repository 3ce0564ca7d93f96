"""Python's part of the simulated device, which `gpuheap run --simulate` puts on PYTHONPATH.

The generate() of transformers works out on the device whether to stop. No kernel runs here, so it
would end at once or never. This ends it at its limit of length, where it needs the most memory.
Every Python that the program starts reads this file, so its syntax is that of 3.6.
"""

import importlib
import os
import sys
from _thread import get_ident
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

GENERATION = "transformers.generation.utils"


def say(text: str) -> None:
    print("gpuheap: on the simulated device, " + text, file=sys.stderr)


def stop_by_length(generation: Any) -> None:
    """Neither replacement allocates, so this file is in no tensor's stack."""
    make_criteria = generation._get_stopping_criteria
    goes_on = generation._has_unfinished_sequences
    at_limit = {}  # by thread, from a token until the loop's next test
    said = False

    def make_criteria_with_watch(*arguments: Any, **keywords: Any) -> Any:
        criteria = make_criteria(*arguments, **keywords)
        limit = criteria.max_length

        def watch(tokens: Any, *_: Any, **__: Any) -> bool:
            nonlocal said
            if tokens.is_cuda:
                at_limit[get_ident()] = tokens.shape[1] >= limit
                if not said:
                    said = True
                    say("generate() always goes on to its limit of length")
            return False

        if limit is not None:
            criteria.append(watch)
        return criteria

    def goes_on_to_limit(model: Any, finished: Any, *arguments: Any, **keywords: Any) -> Any:
        return goes_on(model, at_limit.pop(get_ident(), finished), *arguments, **keywords)

    generation._get_stopping_criteria = make_criteria_with_watch
    generation._has_unfinished_sequences = goes_on_to_limit


class GenerationFinder:
    def find_spec(self, name: str, path: Any, target: Any = None) -> "ModuleSpec | None":
        spec = PathFinder.find_spec(name, path) if name == GENERATION else None
        loader: Any = spec and spec.loader
        if loader:
            execute = loader.exec_module

            def execute_and_amend(module: ModuleType) -> None:
                execute(module)
                try:
                    stop_by_length(module.GenerationMixin)
                except AttributeError:
                    say("the generate() of this release of transformers ends at once, or never")

            loader.exec_module = execute_and_amend
        return spec


def hand_over() -> None:
    """Leaves the search path as it would have been, and runs the module that this one hides."""
    folder = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != folder]
    this = sys.modules.pop(__name__)
    try:
        importlib.import_module(__name__)
    except ModuleNotFoundError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, this)


sys.meta_path.insert(0, GenerationFinder())
hand_over()
