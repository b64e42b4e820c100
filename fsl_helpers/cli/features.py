"""The commands that work on features: `classify` and `embed`."""

import csv
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fsl_helpers.cli.common import print_table, print_warnings
from fsl_helpers.errors import UserError

EncoderName = Annotated[
    str | None,
    Option(
        "--encoder",
        help="bundled or tfidf (no download), a model on the hub, or its directory. "
        "Default: DINOv2-small for images, an English or a multilingual model for texts.",
    ),
]
ImageSize = Annotated[int | None, Option(min=28, max=1024, help="For timm models. Default: 224.")]
Sheet = Annotated[str | None, Option(help="Of an xlsx workbook. Default: the one that fits.")]
Encoding = Annotated[
    str | None, Option(help="Of a table in a text file, such as cp1251. Default: detected.")
]
TextColumn = Annotated[
    str, Option(help="The column of texts or image file names: its name, or position from 1.")
]


def _parse_class_names(value: str | None) -> list[str]:
    """Split `value` as one CSV row, so that a quoted name may contain a comma."""
    from fsl_helpers.data.user.tables import parse_label

    rows = csv.reader((value or "").splitlines(), skipinitialspace=True)
    names = [name for row in rows for cell in row if (name := parse_label(cell))]
    if value is not None and not names:
        raise UserError(f"--classes must be names separated by commas, not {value!r}.")
    return names


def classify(
    support: Annotated[
        Path,
        Argument(
            help="One directory per class, a table with labels, or a saved model. With no QUERY: "
            "the items to label, such as a partly labelled table."
        ),
    ],
    output_path: Annotated[Path, Option("--out", metavar="FILE.csv", help="For the predictions.")],
    query: Annotated[
        Path | None, Argument(help="An image, a directory of images, or a table.")
    ] = None,
    label_paths: Annotated[
        list[Path] | None,
        Option(
            "--labels",
            metavar="FILE",
            help="The labelling tool's file, or corrected predictions. May be repeated.",
        ),
    ] = None,
    classes: Annotated[
        str | None, Option(metavar="A,B,C", help="Class names, with or without examples.")
    ] = None,
    audit_count: Annotated[
        int, Option("--audit", min=0, help="Leave this many random items for you to label.")
    ] = 0,
    review_path: Annotated[
        Path | None, Option("--review", metavar="FILE.html", help="Write a page for corrections.")
    ] = None,
    model_path: Annotated[
        Path | None,
        Option("--save-model", metavar="FILE.safetensors", help="To use later as SUPPORT."),
    ] = None,
    encoder: EncoderName = None,
    method: Annotated[str | None, Option(help="Default: kernel_discriminant.")] = None,
    text_column: TextColumn = "text",
    label_column: str = "label",
    sheet: Sheet = None,
    query_sheet: Annotated[str | None, Option(help="As --sheet, for QUERY.")] = None,
    encoding: Encoding = None,
    image_size: ImageSize = None,
    device: str = "auto",
) -> None:
    """Label images or texts from a few examples, class names, or a saved model."""
    from fsl_helpers.data.user.collection import check_output
    from fsl_helpers.data.user.tables import Columns
    from fsl_helpers.data.user.task import Source
    from fsl_helpers.estimators import labelling, predictions
    from fsl_helpers.utils.files import write_text

    input_paths = [support, *([query] if query else []), *(label_paths or [])]
    output_path = check_output(output_path, ".csv", *input_paths)
    review_path = review_path and check_output(review_path, ".html", *input_paths)
    model_path = model_path and check_output(model_path, labelling.MODEL_SUFFIX, *input_paths)

    def make_source(path: Path, sheet_name: str | None = None) -> Source:
        return Source(path.expanduser(), Columns(text_column, label_column, sheet_name, encoding))

    first, second = make_source(support, sheet), query and make_source(query, query_sheet)
    label_sources = [make_source(path) for path in label_paths or []]
    if support.suffix.lower() == labelling.MODEL_SUFFIX:
        if not second:
            raise UserError(f"Give the items to label: fewshot classify {support} QUERY")
        if encoder or image_size or method or classes:
            raise UserError("A saved model fixes --encoder, --image-size, --method and --classes.")
        result = labelling.apply_saved_model(first.path, second, label_sources, device)
    else:
        result = labelling.classify_files(
            first if second else None,
            second or first,
            label_sources,
            class_names=_parse_class_names(classes),
            method=method,
            encoder_name=encoder,
            image_size=image_size,
            device=device,
        )
    if audit_count:
        result = labelling.draw_audit_sample(result, audit_count)
    predictions.write_predictions(result, output_path)
    if model_path:
        result.classifier.save(model_path)
    if review_path:
        from fsl_helpers.viz.review_sheet import format_review_sheet

        write_text(review_path, format_review_sheet(result))
    print_warnings(result.warnings, result.notes)
    print(f"Encoder: {result.encoder}. Method: {result.classifier.method}.")
    print(predictions.describe_predictions(result))
    if result.audit and result.audit.recall_counts:
        header, rows = result.audit.format_class_table()
        print_table(header, [[repr(name), *cells] for name, *cells in rows])
    for path in filter(None, (output_path, model_path, review_path)):
        print(f"Wrote {path}")


def embed(
    source: Annotated[Path, Argument(help="A directory of images, a table, or a data set's name.")],
    output_path: Annotated[
        Path, Option("--out", metavar="BANK.npz", help="The feature bank to write.")
    ],
    encoder: EncoderName = None,
    backbone: Annotated[
        str | None,
        Option(
            help="For a data set: compact (the default), resnet18, wrn, resnet18-s2m2, wrn-s2m2, "
            "or as --encoder."
        ),
    ] = None,
    epochs: Annotated[int | None, Option(min=1, help="For a backbone that is trained.")] = None,
    unlabelled: Annotated[
        bool, Option("--unlabelled", help="Embed every item, and ignore any labels.")
    ] = False,
    text_column: TextColumn = "text",
    label_column: str = "label",
    sheet: Sheet = None,
    encoding: Encoding = None,
    image_size: ImageSize = None,
    device: str = "auto",
) -> None:
    """Turn images, texts or a data set into a feature bank."""
    from fsl_helpers.data.user.tables import Columns
    from fsl_helpers.encoders.embedding import embed_source

    bank, embedded = embed_source(
        source,
        output_path,
        Columns(text_column, label_column, sheet, encoding),
        encoder_name=encoder,
        backbone=backbone,
        epochs=epochs,
        unlabelled=unlabelled,
        image_size=image_size,
        device=device,
    )
    if embedded:
        print_warnings(embedded.collection.warnings, embedded.notes)
    print(
        f"{'Encoder' if embedded else 'Backbone'}: {bank.backbone}.",
        f"Wrote {output_path.expanduser()}: {bank!r}",
        sep="\n",
    )
