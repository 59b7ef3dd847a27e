"""Saves a typed table in each of the ways that people do. Every function takes the table and an empty folder."""

import gzip
import json
import zipfile
from datetime import datetime

import polars as pl
import polars.selectors as cs
import xlsxwriter

FORMS = {}


def form(save):
    FORMS[save.__name__] = save
    return save


def saved(folder, content, name="file.csv"):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


def csv(frame, **options):
    return frame.write_csv(**{"datetime_format": "%Y-%m-%d %H:%M:%S"} | options)


def amounts(frame, spell):
    return frame.with_columns(cs.float().map_elements(spell, pl.String))


def thirds(frame):
    size = len(frame) // 3 + 1
    return [frame[start : start + size] for start in range(0, len(frame), size)]


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def workbook(path, sheets):
    """`sheets` has lists of rows, by name."""
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy hh:mm", "strings_to_formulas": False}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return path


def some_ids_as_numbers(frame, number):
    def is_number(cell):
        return isinstance(cell, str) and cell.isdigit() and not cell.startswith("0")

    return [[number(cell) if n % 2 and is_number(cell) else cell for cell in row] for n, row in enumerate(frame.rows())]


def clean(frame, folder):
    return saved(folder, csv(frame))


@form
def tabs(frame, folder):
    return saved(folder, csv(frame, separator="\t"), "file.tsv")


@form
def excel(frame, folder):
    sheets = {
        "About": [["Exported by the till"]],
        "Data": [["Sales"], [], frame.columns, *some_ids_as_numbers(frame, int)],
    }
    return workbook(folder / "file.xlsx", sheets)


@form
def excel_in_several_sheets(frame, folder):
    return workbook(
        folder / "file.xlsx", {f"S{n}": [part.columns, *part.rows()] for n, part in enumerate(thirds(frame))}
    )


@form
def parquet(frame, folder):
    frame.with_columns(cs.by_name("item_id", require_all=False).cast(pl.Categorical)).write_parquet(folder / "file")
    return folder / "file"


@form
def json_lines(frame, folder):
    records = (dict(zip(frame.columns, row, strict=True)) for row in some_ids_as_numbers(frame, int))
    return saved(folder, "\n".join(json.dumps(record, default=datetime.isoformat) for record in records), "file.jsonl")


@form
def gzipped(frame, folder):
    return saved(folder, gzip.compress(csv(frame).encode()), "file.csv.gz")


@form
def zip_from_a_mac(frame, folder):
    return zipped(folder / "file.zip", {"a/file.csv": csv(frame), "__MACOSX/a/._file.csv": b"\0\5", "README.txt": "Hi"})


@form
def zipped_workbook(frame, folder):
    return zipped(folder / "file.zip", {"file.xlsx": excel(frame, folder).read_bytes()})


@form
def one_member_of_a_zip(frame, folder):
    return zipped(folder / "file.zip", {"wanted.csv": csv(frame), "other.csv": "a,b\n1,2\n"}) / "wanted.csv"


@form
def folder_of_mixed_formats(frame, folder):
    for number, (save, part) in enumerate(zip((excel, gzipped, semicolons), thirds(frame), strict=True)):
        (folder / str(number)).mkdir()
        save(part, folder / str(number))
    for litter in (".DS_Store", "~$file.xlsx", "upload.csv.part", "empty.csv"):
        saved(folder, b"" if "empty" in litter else b"\xff\0", litter)
    return folder


@form
def pattern(frame, folder):
    for number, part in enumerate(thirds(frame)):
        saved(folder, csv(part), f"{number}/part-{number}.csv")
    saved(folder, "a,b\n1,2\n", "0/other.csv")
    return folder / "**" / "part-*.csv"


@form
def semicolons(frame, folder):
    german = amounts(frame, lambda amount: f"{amount:,.2f}".translate(str.maketrans(",.", ".,")))
    return saved(folder, csv(german, separator=";"))


@form
def byte_order_mark_and_windows_line_ends(frame, folder):
    return saved(folder, csv(frame, include_bom=True, line_terminator="\r\n"))


@form
def title(frame, folder):
    return saved(folder, 'Sales, by item\n"Printed 01/02/2024"\n\n' + csv(frame))


@form
def empty_rows(frame, folder):
    return saved(folder, csv(frame).replace("\n", "\n\n" + "," * (frame.width - 1) + "\n"))


@form
def untidy_headers(frame, folder):
    return clean(frame.rename(lambda header: f" {header.upper().replace('_', ' ')} "), folder)


@form
def thousands_and_currency(frame, folder):
    return clean(amounts(frame, lambda amount: f"£{amount:,.2f}"), folder)


@form
def day_first(frame, folder):
    return saved(folder, csv(frame, datetime_format="%d/%m/%Y %H:%M"))


@form
def month_first(frame, folder):
    return saved(folder, csv(frame, datetime_format="%-m/%-d/%Y %-I:%M %p"))


@form
def dotted(frame, folder):
    return saved(folder, csv(frame, datetime_format="%d.%m.%Y %H:%M"))


@form
def epoch_seconds(frame, folder):
    return clean(frame.with_columns(cs.datetime().dt.epoch("s")), folder)


@form
def date_and_time_apart(frame, folder):
    if "date" in frame.columns:
        frame = frame.with_columns(date=pl.col("date").dt.date(), time=pl.col("date").dt.time())
    return excel(frame, folder)


@form
def some_ids_through_a_spreadsheet(frame, folder):
    rows = some_ids_as_numbers(frame, lambda cell: f"{cell}.0")
    return clean(pl.DataFrame(rows, frame.schema, orient="row"), folder)


@form
def shuffled(frame, folder):
    return clean(frame.sample(fraction=1, shuffle=True, seed=0), folder)


@form
def marks_left_unquoted(frame, folder):
    return saved(folder, csv(frame, separator="|", quote_style="never"))
