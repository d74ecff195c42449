import pytest
from data.folders import CAT, IMAGE, contents, read, refusal

HEADER = "filename,width,height,class,xmin,ymin,xmax,ymax\n"
ROW = "a.jpg,100,80,cat,10,20,50,60\n"
RETINANET = "a.jpg,10,20,50,60,cat\n"


@pytest.mark.parametrize(
    "text",
    [
        HEADER + ROW,
        RETINANET,
        RETINANET.replace("10", "1.0E+01"),
        "C:\\data\\a.jpg, 10, 20, 50, 60, cat",
        "\ufeff" + (HEADER + ROW).replace("\n", "\r\n"),
        (HEADER + ROW).replace(",", ";").replace(";20;", ";20,0;"),
        RETINANET.replace(",", ";").replace(";20;", ";20,0;"),
        RETINANET.replace(",", "\t"),
        '"a.jpg","10","20","50","60","cat"',
        "sep=,\nMy labels,,,,,,,\n\n" + HEADER + ",,,,,,,\n" + ROW + HEADER,
        ",Label,Image Path,X min,Y min,X max,Y max\n0,cat,a.jpg,10,20,50,60",
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    dataset = read(tmp_path, {"a.jpg": IMAGE, "labels.csv": text})
    assert (dataset.format, contents(dataset), dataset.notes) == ("csv", {"all": {"a": CAT}}, ())


def test_splits_by_file_with_an_empty_image_and_a_table_of_all(tmp_path):
    files = {"train_labels.csv": RETINANET, "test_labels.csv": "b.jpg,,,,,", "classes.csv": "cat,0"}
    files |= {"all_labels.csv": RETINANET + "b.jpg,,,,,", "a.jpg": IMAGE, "b.jpg": IMAGE}
    assert contents(read(tmp_path, files)) == {"test": {"b": []}, "train": {"a": CAT}}


def test_class_names_stay_text(tmp_path):
    rows = "".join(RETINANET.replace("cat", name) for name in ("NA", "007", '"cat, black"', "score"))
    assert read(tmp_path, {"a.jpg": IMAGE, "x.csv": rows}).classes == ("007", "NA", "cat, black", "score")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "a.jpg,100,80,cat,10,,50,60", "line 2: ymin is missing"),
        (HEADER + ",100,80,cat,10,20,50,60", "line 2: the image's name is missing"),
        (HEADER + "a.jpg,100,80,cat,0.1,0.2,0.5,0.6", "in fractions"),
        (HEADER.replace("class", "kind") + ROW, "no column named class"),
        (RETINANET.replace("\n", ",0.9"), "line 1 has 7 values, not 6"),
        ("Results\nimage,class,score,x1,y1,x2,y2\n", "holds predictions"),
        ((HEADER + ROW).encode("utf-16"), "save it as UTF-8"),
        (RETINANET.replace("cat", "café").encode("cp1252"), "save it as UTF-8"),
    ],
)
def test_problems_name_the_file_and_the_cause(tmp_path, text, message):
    error = refusal(tmp_path, {"a.jpg": IMAGE, "labels.csv": text})
    assert "labels.csv" in error and message in error
