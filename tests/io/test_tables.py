import codecs
import datetime
import gzip
import io

import numpy as np
import openpyxl
import polars as pl
import pytest

from kohort import Preparation
from kohort.io.tables import Reading, read_table, write_table

NAMES = ["id", "town", "weight", "price"]
rng = np.random.default_rng(0)
WEIGHTS, PRICES = rng.uniform(1, 90, 30).round(2), rng.integers(100, 9000, 30)
TOWNS = ["Zürich", "Málaga", "Orléans"] * 10
ROWS = [
    [f"{at:05}", town, str(weight), str(price)]
    for at, (town, weight, price) in enumerate(zip(TOWNS, WEIGHTS, PRICES, strict=True))
]


def text(rows=ROWS, names=NAMES, delimiter=","):
    return "".join(delimiter.join(row) + "\n" for row in [names, *rows])


CLEAN = text()
EUROPEAN = text(
    [[*row[:2], row[2].replace(".", ","), f"{int(row[3]):,}".replace(",", ".")] for row in ROWS],
    delimiter=";",
)
HEADER, BODY = CLEAN.split("\n", 1)
VARIANTS = {
    "tabs": text(delimiter="\t"),
    "pipes": text(delimiter="|"),
    "aligned with spaces": text(delimiter="   "),
    "space after comma": text(delimiter=", "),
    "quoted, after a space": text([[f'"{cell}"' for cell in row] for row in ROWS], delimiter=", "),
    "decimal commas": EUROPEAN,
    "thousands": text([[*row[:3], f'"${int(row[3]):,}"'] for row in ROWS]),
    "windows lines": CLEAN.replace("\n", "\r\n"),
    "old mac lines": CLEAN.replace("\n", "\r"),
    "title": "Sales, by town\n\n" + CLEAN,
    "padded title": "Sales;;;\n;;;\n" + EUROPEAN,
    "export details": "# Exported: 2020-09-01\nYear,2020\n" + CLEAN,
    "group names": "who,who,what,what\n" + CLEAN,
    "sep line": "sep=;\n" + EUROPEAN,
    "units": f"{HEADER}\n,,kg,EUR\n{BODY}",
    "totals": CLEAN + "Total,,1234.5,99999\n\nSource: a survey\n",
    "empty rows": CLEAN.replace("\n00007", "\n\n  \n,,,\n00007") + ",,,\n\n",
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "trailing delimiter below the header": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "padded names": text(names=[f" {name} " for name in NAMES]),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "cp1252": EUROPEAN.encode("cp1252"),
    "utf-16": text(delimiter="\t").encode("utf-16"),
    "utf-16 unmarked": CLEAN.encode("utf-16-le"),
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.fixture
def load(tmp_path):
    def read(content, **options):
        path = tmp_path / "in [1].csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(str(path), Reading(**options))

    return read


def assert_is_the_table(table):
    values = Preparation().fit_read(table.cells)
    assert table.cells.columns == NAMES
    assert values.to_dict(as_series=False) == {
        "town": TOWNS,
        "weight": WEIGHTS.tolist(),
        "price": PRICES.tolist(),
    }


def workbook(*sheets):
    book, content = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets:
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


TYPED = [[row[0], row[1], float(row[2]), int(row[3])] for row in ROWS]


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_gives_the_clean_table(load, variant):
    assert_is_the_table(load(VARIANTS[variant]))


@pytest.mark.parametrize(
    "above", [[], [["Sales"], []], [[], [], ["Sales"]], [[], []]], ids=lambda rows: str(len(rows))
)
@pytest.mark.parametrize("margin", [0, 2])
def test_a_workbook_with_a_cover_sheet_title_and_margin(load, above, margin):
    rows = [[None] * margin + row for row in [*above, NAMES, *TYPED[:9], [], *TYPED[9:]]]
    content = workbook(("Cover", [["About this file"]]), ("Data", rows))
    assert_is_the_table(table := load(content))
    assert table.cells["id"][7] == "00007"
    with pytest.raises(ValueError, match=r"no sheet 'Dota', only .*Data"):
        load(content, sheet="Dota")


def test_a_workbook_keeps_digits_dates_and_stray_words(load):
    day = datetime.date(2020, 1, 2)
    rows = [[at / 3e9, day, "broken" if at == 1500 else at / 7] for at in range(1, 1600)]
    cells = load(workbook(("Data", [["tiny", "day", "mixed"], *rows]))).cells
    assert cells["tiny"][0] == pytest.approx(1 / 3e9, rel=1e-14)
    assert (cells["day"][0], cells["mixed"][1499]) == (day, "broken")
    assert float(cells["mixed"][0]) == pytest.approx(1 / 7, rel=1e-8)


def test_parquet_and_arrays(load):
    pl.DataFrame(TYPED, NAMES, orient="row").write_parquet(content := io.BytesIO())
    assert_is_the_table(load(content.getvalue()))
    for array in (np.arange(6.0).reshape(3, 2).astype(">f4"), np.arange(6).reshape(3, 2)):
        np.save(content := io.BytesIO(), array)
        assert load(content.getvalue()).cells.rows() == [(0, 1), (2, 3), (4, 5)]


def test_other_code_pages_are_asked_for(load):
    word, encoding = "Москва и область", "cp1251"
    content = text([[row[0], word, *row[2:]] for row in ROWS]).encode(encoding)
    with pytest.raises(ValueError, match="--encoding"):
        load(content)
    table = load(content, encoding=encoding)
    assert (table.cells["town"][0], table.notes) == (word, [])


@pytest.mark.parametrize(
    ("content", "names", "first"),
    [
        ("1.5,2\n3,4.5\n", ["x0", "x1"], ("1.5", "2")),
        ("a,1.5,2\nb,3,4.5\nc,3,1\n", ["x0", "x1", "x2"], ("a", "1.5", "2")),
        ("land,2019,2020\nA,1,2\nB,3,4\n", ["land", "2019", "2020"], ("A", "1", "2")),
        (",0,1\n0,.5,.2\n1,.3,.4\n", ["unnamed_1", "0", "1"], ("0", ".5", ".2")),
        ("a,b\nNA,NA\n1,2\n3,4\n", ["a", "b"], ("NA", "NA")),
        ("a,a,A\n1,2,3\n", ["a", "a_2", "A_3"], ("1", "2", "3")),
        ("a,b\nr1,1,2\nr2,3,4\nr3,5,6\n", ["unnamed_1", "a", "b"], ("r1", "1", "2")),
        ("a,b,c\n1,2\n3,4,5\n6,7\n", ["a", "b", "c"], ("1", "2", None)),
        ("x\n1,5\n2,5\n3\n", ["x"], ("1,5",)),
        ("body mass\n1\n2\n", ["body mass"], ("1",)),
        ("name\nAda King\nAlan Kay\n", ["name"], ("Ada King",)),
        ("kind,size\nred,big\nblue,small\n", ["kind", "size"], ("red", "big")),
        ('part,n\n5" pipe,1\nnut,2\n3" bolt,3\n', ["part", "n"], ('5" pipe', "1")),
        ('a,"b\nc"\n"x;\ny",1\n"p;q",2\n', ["a", "b c"], ("x;\ny", "1")),
        ("l, mm;w, kg\n1,5;2,5\n1,6;2,7\n", ["l, mm", "w, kg"], ("1,5", "2,5")),
        ("tags,n\na;b,1\nc;d,2\ne;f,3\n", ["tags", "n"], ("a;b", "1")),
    ],
)
def test_names_and_first_row(load, content, names, first):
    cells = load(content).cells
    assert (cells.columns, cells.row(0)) == (names, first)


def test_a_wrong_guess_at_the_encoding_shows_and_can_be_put_right(load):
    content = CLEAN.replace("Zürich", "Plzeň").encode("cp1250")
    assert "gives 'Plzeò'. If that is misspelled, use --encoding" in load(content).notes[0]
    assert load(content, encoding="cp1250").cells["town"][0] == "Plzeň"


def test_names_that_look_like_patterns(load, tmp_path):
    table = load("*,^a$\n1,2\n3,5\n")
    assert Preparation().fit_transform(table.cells).tolist() == [[-1, -1], [1, 1]]
    write_table(table, {}, tmp_path / "o.parquet")
    write_table(read_table(str(tmp_path / "o.parquet")), {}, tmp_path / "o.csv")
    assert (tmp_path / "o.csv").read_text() == "*,^a$\n1,2\n3,5\n"


def test_late_rows_are_never_lost(load):
    lines = [f"r{at},{at},{at}.5" for at in range(500)]
    lines[300], lines[400], lines[-1] = 'a 5" pipe,1,2', 'a 3" nut,1,2', "Ada King,,"
    assert load("\n".join(["a,b,c", *lines])).cells["a"].len() == 500


def test_the_users_word_overrides_detection(load):
    assert load("7,3\n1,2\n", header=1).cells.columns == ["7", "3"]
    assert load("a,b\n1,2\n", header=0).cells.rows() == [("a", "b"), ("1", "2")]
    assert load("a:b\n1:2\n", delimiter=":").cells.rows() == [("1", "2")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("a,b\n", "no data rows"),
        (CLEAN.replace("00007,", "00007,New,"), "Line 9 has 5 cells"),
        (CLEAN.replace("00007,", '00007,"'), "quotes in line 9"),
        ('[{"a": 1}]', "JSON"),
        (gzip.compress(CLEAN.encode())[:-20], "gzip file is damaged"),
        (b"PAR1 and no more", "Parquet file is damaged"),
        (b"PK\3\4 and no more", "not a readable workbook"),
        (rng.bytes(3000), "not text"),
    ],
    ids=lambda value: value if len(value) < 25 else "",
)
def test_a_broken_file_is_refused_with_its_cause(load, content, message):
    with pytest.raises(ValueError, match=message):
        load(content)


def test_writing_keeps_every_cell_and_the_dialect(load, tmp_path):
    content = "id; a;a;cluster\n;kg;kg;\n00007;1,50;NA;0\n00008;;2,5;1\n9;3;1e3;1\nTotal;4,5;;\n"
    new = {"cluster": [2, 1, 0], "share": [0.5, 0.25, 1.0]}
    assert write_table(load(content), new, out := tmp_path / "o.csv") == ["cluster_2", "share"]
    added = [";cluster_2;share", ";;", ";2;0,5", ";1;0,25", ";0;1", ";;"]
    assert (
        out.read_text().replace(";1,0", ";1").split()
        == "\n".join(map(str.__add__, content.splitlines(), added)).split()
    )


def test_each_output_format_reads_back(load, tmp_path):
    table = load(CLEAN.encode("cp1252"))
    for name in ("o.csv", "o.TSV", "o.csv.gz", "o.parquet", "o.xlsx"):
        write_table(table, {"cluster": np.arange(30)}, tmp_path / name)
        again = read_table(str(tmp_path / name)).cells.cast(pl.String)
        assert again.select("id", "town", "price").equals(table.cells.drop("weight"))
    assert (tmp_path / "o.csv").read_bytes().startswith(codecs.BOM_UTF8)
    with pytest.raises(ValueError, match=r"end it in \.csv"):
        write_table(table, {}, tmp_path / "o.json")


def test_text_stays_text_in_a_workbook(load, tmp_path):
    cells = ["=1+1", "{=A1}", "http://example.com", "00007", "1.50", "12345678901234567"]
    write_table(load(text([[c, "2.5"] for c in cells], ["=a", "b"])), {}, tmp_path / "o.xlsx")
    words, numbers = openpyxl.load_workbook(tmp_path / "o.xlsx").active.columns
    assert [(c.value, c.data_type, c.hyperlink) for c in words] == [
        (cell, "s", None) for cell in ["=a", *cells]
    ]
    assert numbers[1].value == 2.5
