"""The options that say how the lines of a log wrap their records."""

from argparse import ArgumentParser, Namespace

from streamfold._envelopes import Envelope

_OPTIONS = {
    "body": ("--body", "a record, a list of records, or a stream's text"),
    "key": ("--key", "what tells concurrent responses apart"),
    "time": ("--time", "the time, for records that have none"),
    "status": ("--status-field", "the HTTP status"),
    "error": ("--error", "a failure that came in place of a body"),
}


def add_envelope_arguments(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("envelope", "Where each JSON line of the log holds what, as in response.body.")
    for name, (option, meaning) in _OPTIONS.items():
        group.add_argument(option, dest=f"{name}_field", metavar="FIELD", help=meaning)
    group.add_argument("--keep", action="append", default=[], metavar="FIELD,…", help="fields to keep as meta")


def envelope_from(arguments: Namespace) -> Envelope | None:
    fields = {name: getattr(arguments, f"{name}_field") for name in _OPTIONS}
    keep = [field for listed in arguments.keep for field in listed.split(",") if field]
    if fields["body"] is not None:
        return Envelope(**fields, keep=keep)
    if keep or any(fields.values()):
        raise ValueError("the options of an envelope need --body, the field that holds the model's records")
    return None


def envelope_options(arguments: Namespace) -> list[str]:
    """The words that give another command the same envelope."""
    given = [(option, getattr(arguments, f"{name}_field")) for name, (option, _) in _OPTIONS.items()]
    given += [("--keep", fields) for fields in arguments.keep]
    return [word for option, field in given if field is not None for word in (option, field)]
