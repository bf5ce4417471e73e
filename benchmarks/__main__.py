"""`python -m benchmarks COMMAND`. Each command prints Markdown tables, and has its own --help."""

import argparse
import logging
from importlib import import_module

COMMANDS = {
    "all": "Build every split, and write every table into a folder.",
    "splits": "Build the splits from the publishers' files.",
    "accuracy": "Accuracy, fit time, memory and list time on splits, alone or beside tuned peers.",
    "features": "Time each feature through Python, the command line and HTTP.",
    "epochs": "Time a training epoch beside other libraries, on two processes or on a GPU.",
    "behaviour": "Measure side information, fold-in, reasons, new items and diversity.",
    "goal": "How well --goal buy predicts purchases, beside hand-set weights.",
    "distillation": "How much accuracy exported vectors keep, beside two other methods.",
    "load": "Requests a second from the server, beside a bare FastAPI app.",
}


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        epilog="\n".join(f"{name:14}{about}" for name, about in COMMANDS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("command", choices=COMMANDS)
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    args = parser.parse_args(argv)
    import_module(f"benchmarks.{args.command}").main(args.arguments)


if __name__ == "__main__":
    logging.getLogger("graftrec").setLevel(logging.ERROR)
    main()
