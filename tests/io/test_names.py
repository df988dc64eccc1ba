from pathlib import Path

import pytest

from ssl_mnist.io.names import NameIndex

NAMES = ["a.jpg", "b.JPG", "x/c.png", "x/c.PNG", "y/d.png", "z/y/d.png"]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("a.JPG", [0]),
        ("C:\\photos\\b.jpg", [1]),
        ("A.jpg", []),
        ("a.png", []),
        ("c.PNG", [3]),
        ("/data/x/c.png", [2]),
        ("c.Png", [2, 3]),
        ("d", [4, 5]),
        ("y/d.png", [4]),
        ("/data/z/y/d.PNG", [5]),
        ("w/d.png", []),
    ],
)
def test_find_prefers_the_exact_extension_and_the_longest_path(name, expected):
    assert NameIndex(NAMES, lambda index: Path(NAMES[index])).find_indices(name) == expected


@pytest.mark.parametrize("template", ["/mnt/card/site/{}/1.png", "{}/1", "{}/1.PNG"])
def test_equal_file_names_need_a_linear_number_of_path_lookups(template):
    names, lookups = [f"site/{index}/1.png" for index in range(300)], []

    def get_path(index):
        lookups.append(index)
        return Path(names[index])

    name_index = NameIndex(names, get_path)
    assert all(name_index.find_indices(template.format(index)) == [index] for index in range(300))
    assert len(lookups) <= 2 * len(names)
