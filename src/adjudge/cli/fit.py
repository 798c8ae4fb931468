"""`fit`."""

from typing import TYPE_CHECKING, Annotated

import typer

from adjudge.cli.output import AsJson, Dir, say, say_json, say_table
from adjudge.errors import InvalidInput

if TYPE_CHECKING:
    from adjudge.hardware.sizing import Sizing
    from adjudge.hardware.timing import Timing


def fit(
    model: Annotated[
        str, typer.Argument(help="A Hub id, folder, GGUF file, configured name or size, as 70B.")
    ],
    bits: Annotated[
        float | None,
        typer.Option(min=0.5, max=64, help="Bits for each parameter. Default: as stored."),
    ] = None,
    context: Annotated[int, typer.Option(min=1, help="Tokens for each request.")] = 8192,
    parallel: Annotated[int, typer.Option(min=1, help="Requests at once.")] = 1,
    memory: Annotated[
        str | None, typer.Option(help="Another machine's memory, such as 64GB.")
    ] = None,
    gpu_memory: Annotated[
        str | None, typer.Option(help="That machine's GPU memory, in all.")
    ] = None,
    measure: Annotated[bool, typer.Option("--measure", help="Time a configured model.")] = False,
    folder: Dir = None,
    as_json: AsJson = False,
) -> None:
    """Say whether a model fits a machine, or time it on this one.

    See docs/hardware.md.
    """
    from adjudge.hardware.sizing import Machine, size_up, this_machine
    from adjudge.hardware.weights import weigh
    from adjudge.models.settings import LOCAL, LocalSettings
    from adjudge.project import Project

    project = Project(folder)
    if measure:
        from adjudge.hardware import timing

        timed = timing.measure(project.folder, model)
        return say_json(timed) if as_json else _say_timing(timed)
    configured = {LOCAL: LocalSettings(), **project.settings.models}.get(model)
    if configured and not isinstance(configured, LocalSettings):
        raise InvalidInput(
            f"{model} runs on its own server. Give its Hub id or size, or time it with --measure."
        )
    described = Machine(memory=_bytes(memory), gpu_memory=_bytes(gpu_memory))
    machine = described if memory or gpu_memory else this_machine()
    weights = weigh(configured.model if isinstance(configured, LocalSettings) else model)
    sizing = size_up(model, weights, machine, bits, context * parallel)
    say_json(sizing) if as_json else _say_sizing(sizing, context * parallel)
    if not sizing.fits:
        raise typer.Exit(1)


def _bytes(text: str | None) -> int:
    from pydantic import ByteSize, TypeAdapter, ValidationError

    try:
        if text and not text.strip()[-1:].isalpha():
            raise InvalidInput(f"Give {text!r} a unit, such as GB or GiB.")
        return TypeAdapter(ByteSize).validate_python(text or 0)
    except ValidationError:
        raise InvalidInput(f"{text!r} is not a size such as 64GB.") from None


def _shown(amount: int, units: tuple[str, ...] = (" MB", " GB", " TB")) -> str:
    scale = max(0, min(2, (len(str(amount)) - 7) // 3))
    return f"{amount / 1000 ** (scale + 2):.3g}{units[scale]}"


def _say_sizing(found: "Sizing", tokens: int) -> None:
    count = _shown(found.parameters, (" million", " billion", " trillion"))
    memory, gpu = found.machine.memory, found.machine.gpu_memory
    say(f"{found.model} fits {found.where}." if found.fits else f"{found.model} does not fit.")
    say_table(
        [
            ("weights", _shown(found.weights), f"all {count} parameters, at {found.bits:g} bits"),
            ("cache", _shown(found.cache), f"for {tokens:,} tokens"),
            ("headroom", _shown(found.headroom), ""),
            ("needed", _shown(found.needed), ""),
            *[("machine", _shown(memory), "")] * bool(memory),
            *[("GPUs", _shown(gpu), "")] * bool(gpu),
        ]
    )
    for assumption in found.assumptions:
        say(f"Assumed: {assumption}")


def _say_timing(found: "Timing") -> None:
    say(f"{found.model}, answering as {found.version}: a short text against three options.")
    say_table(
        [
            ("cold", f"{found.cold_ms:,.0f} ms"),
            ("warm", f"{found.warm_ms:,.1f} ms; 95th percentile {found.warm_p95_ms:,.1f}"),
            (
                f"{found.at_once} at once",
                f"{found.loaded_ms:,.1f} ms each; {found.per_second:,.1f} a second",
            ),
            *(
                (language, f"{each.right} of {each.asked} right, {each.ms:,.1f} ms")
                for language, each in found.languages.items()
            ),
            ("failures", found.failures),
            ("cost", f"${found.cost:.4f}"),
            ("no network", found.offline),
        ]
    )
    say("Three model-labelled cases show a language that it cannot read, not one that it can.")
