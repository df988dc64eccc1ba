from hypothesis import given
from hypothesis import strategies as st

from ssl_mnist.io.csv_writing import encode_csv, escape_formula, strip_formula_escape


@given(st.text("'=+-@a1 "))
def test_formula_escaping_round_trips(text):
    assert not escape_formula(text).startswith(tuple("=+-@"))
    assert strip_formula_escape(escape_formula(text)) == text


def test_formulas_are_escaped_and_negative_numbers_are_not():
    assert encode_csv([[-0.5, "-1", "-1+A1", "=a", "b,c"]]) == b"""-0.5,-1,'-1+A1,'=a,"b,c"\n"""


def test_non_ascii_output_starts_with_a_byte_order_mark():
    assert encode_csv([["é", "caf\udce9.png"]]) == "\ufeffé,caf\\xe9.png\n".encode()
