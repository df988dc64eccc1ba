import pytest
import torch

from ssl_mnist.propagation.class_codes import ClassCodes


@pytest.mark.parametrize(("class_count", "code_size"), [(10, 10), (101, 22), (1000, 64)])
def test_codes_are_short_and_invertible(class_count, code_size):
    codes = ClassCodes(class_count, torch.device("cpu"))
    coded = codes.encode_labels(torch.arange(class_count))
    assert coded[0].numel() == code_size
    torch.testing.assert_close(codes.encode(torch.eye(class_count)), coded)
    torch.testing.assert_close(codes.decode(coded), torch.eye(class_count))
