"""The `milkspec` command."""

import io
import os
import sys
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Group, Parameter

from milkspec.cli.options.spelling import as_flag
from milkspec_head.errors import MilkspecError
from milkspec_models.options import options_spelled

# Help stands here, not in the commands' modules, so that `--help` imports none of them.
COMMANDS = {
    "simulation": {
        "demo": "Run the whole line on an emulated sensor.",
        "simulate": "Write a table of simulated milks.",
        "simulate-lab": "Stand in for the lab, to calibrate an emulated head.",
    },
    "calibration": {
        "plan": "Make or show a plan of mixes to calibrate on.",
        "scan": "Guide you through reading calibration samples.",
        "lab": "Import the lab's results by sample ID.",
        "table": "Write the readings that have lab values as a table to train on.",
        "train": "Train a model from a table of spectra and lab values.",
        "inspect": "Show how far a model can be trusted.",
        "compare": "Compare a model with a head's live one, on the same samples.",
    },
    "heads": {
        "enrol": "Give a head its key, settings and firmware.",
        "retire": "Stop trusting a head that is lost or no longer used.",
        "head": "Run a head on this computer.",
        "push": "Send a model to a head.",
        "rollback": "Return a head to its previous model.",
        "reference": "Have a head read the white standard.",
        "measure": "Have a head measure a sample.",
        "watch": "Follow results as they arrive.",
        "status": "Show a head's model, needs and backlog.",
        "limits": "Send the limits that milk is judged against.",
        "doctor": "Check the sensor, its wiring and the broker.",
    },
    "network": {
        "broker": "Run the embedded broker, on loopback.",
        "bridge": "Put a head that is on a USB cable on the broker.",
        "mosquitto": "Write a Mosquitto set-up with TLS and a login for each head.",
    },
    "quality": {
        "check": "Have a head read a check sample.",
        "screen": "Look for watering and skimming in a log of deliveries.",
        "suggest": "List the milks that are worth sending to the lab.",
        "quality": "Show control charts, holds and adjustments.",
        "clear-hold": "Let a head that failed a check judge milk again.",
        "adjust": "Test a head's bias and slope, and correct what is significant.",
        "transfer": "Make a new head read as another does.",
    },
    "records": {
        "serve": "Collect results, and serve the console.",
        "collect": "Store every head's results, without the console.",
        "records": "Print the stored results, or write a spreadsheet.",
        "summary": "Add up deliveries by shift or by supplier.",
        "correct": "Amend or void a delivery.",
        "suppliers": "Show, import or merge the supplier register.",
        "audit": "Work stored results out again from their raw counts.",
        "backup": "Write the whole home to one private file.",
        "restore": "Check a backup, and make a home from it.",
        "schema": "Print the JSON Schema of a result.",
    },
    "research": {
        "predict": "Predict the samples of a table.",
        "explain": "Say which bands moved a result.",
        "export": "Write a model as source code with no dependency.",
        "study": "Compare features and learners as the milk paper does.",
        "bands": "Find the error of a sensor with fewer bands.",
    },
    "cameras": {
        "extract": "Turn photos, cubes or micrographs into a table.",
        "repeatability": "Rank features by how well they follow a target and repeat.",
        "simulate-images": "Write simulated images with a planted signal.",
    },
}


def _build_app(chosen: str | None = None) -> App:
    """The command that is `chosen` shows its whole docstring, and the others their summaries."""
    is_listing = not any(chosen in commands for commands in COMMANDS.values())
    app = App(
        name="milkspec",
        help="Milk analysis with an AS7265x spectral sensor.",
        help_format="plaintext" if is_listing else "markdown",  # whose parser is slow to import
        default_parameter=Parameter(negative=()),  # no --no-json or --empty-target
    )
    for folder, commands in COMMANDS.items():
        group = Group.create_ordered(folder.capitalize())
        for name, summary in commands.items():
            function = name.replace("-", "_")
            path = f"milkspec.cli.{folder}.{function}:{function}"
            app.command(path, name=name, help=None if name == chosen else summary, group=group)
    return app


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # tables are UTF-8, whatever the locale
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        with options_spelled(as_flag):
            _build_app(next(iter(arguments), None))(
                arguments, print_error=False, exit_on_error=False, result_action="return_value"
            )
        sys.stdout.flush()
    except CycloptsError as mistake:
        print(f"milkspec: {mistake}", file=sys.stderr)
        return 2
    except BrokenPipeError:
        # The reader has had enough (`| head`); keep the last flush from complaining too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except MilkspecError as error:
        print(f"milkspec: {error}", file=sys.stderr)
        return 1
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        print(f"milkspec: {where}{error.strerror or error}.", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
