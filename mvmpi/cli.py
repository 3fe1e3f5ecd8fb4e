"""The `mvmpi` command."""

import signal
from collections.abc import Sequence

from mvmpi import __version__
from mvmpi.commands import (
    backbones,
    capture,
    evaluate,
    import_model,
    launch,
    merge,
    nearest,
    render,
    report,
    setup,
    testbed,
    train,
)
from mvmpi.commands.options import Parser
from mvmpi.errors import UserError, say

COMMANDS = {
    "launch": launch,
    "setup": setup,
    "capture": capture,
    "render": render,
    "train": train,
    "backbones": backbones,
    "import": import_model,
    "eval": evaluate,
    "testbed": testbed,
    "report": report,
    "merge": merge,
    "nearest": nearest,
}


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser(
        prog="mvmpi",
        description="Multi-view neural networks over MPI.",
        epilog="To classify on a cluster: mpirun -np 12 --hostfile pis python -m mvmpi.infer",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, module in COMMANDS.items():
        module.configure(commands.add_parser(name, help=module.__doc__, description=module.__doc__))
    # Being told to stop unwinds like Ctrl-C, so that no draft of an output is left behind.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        args = parser.parse_args(argv)
        return COMMANDS[args.command].run(args) or 0
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
    except (UserError, OSError) as error:
        say(str(error))
        return 1
    except KeyboardInterrupt:
        say("interrupted.")
        return 128 + signal.SIGINT
