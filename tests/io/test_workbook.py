import openpyxl
from openpyxl.styles import Font

from ssl_mnist.io.label_file import LabelFile
from ssl_mnist.io.workbook import read_sheets


def test_distant_formatted_cell_does_not_extend_the_table(tmp_path):
    workbook = openpyxl.Workbook()
    for row in ["file", "breed"], [], ["a.png", "red", None], ["b.png", "blue", None, "remark"]:
        workbook.active.append(row)
    workbook.active["Z1048576"].font = workbook.active["Z1"].font = Font(bold=True)
    workbook.save(path := tmp_path / "labels.xlsx")
    expected = [["file", "breed"], [], ["a.png", "red"], ["b.png", "blue", "", "remark"]]
    assert read_sheets(path) == {"Sheet": expected}
    assert LabelFile.read(path).list_entries() == [(3, "a.png", "red"), (4, "b.png", "blue")]
