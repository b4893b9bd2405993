"""The jobs of science.cc in PyTorch. usage: science_pytorch.py JOB"""

import math
import sys
import timeit
from collections.abc import Callable

import torch

MODULUS = 65521
variables: list[torch.Tensor] = []


def data(shape: tuple[int, ...], salt: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    index = torch.arange(math.prod(shape))
    noise = (index * index * 31 + index * 7919 + salt * 104729) % MODULUS
    variables.append((noise.float() * (2 / MODULUS) - 1).reshape(shape).to(dtype).requires_grad_())
    return variables[-1]


def gaussian_process() -> Callable[[], torch.Tensor]:
    x, y, logs = data((500, 1), 1, torch.float64), data((500, 1), 2, torch.float64), data((3,), 3, torch.float64)
    identity = torch.eye(500, dtype=torch.float64)

    def loss() -> torch.Tensor:
        scales = logs.exp()
        factor = torch.linalg.cholesky(scales[0] * (-((x - x.T) / scales[1]).square()).exp() + scales[2] * identity)
        return 0.5 * (y * torch.cholesky_solve(y, factor)).sum() + factor.diagonal().log().sum()

    return loss


def solve() -> Callable[[], torch.Tensor]:
    matrix, rhs, shift = data((1000, 1000), 1), data((1000, 1000), 2), 100 * torch.eye(1000)
    return lambda: torch.linalg.solve(matrix + shift, rhs).square().sum()


def spectrum() -> Callable[[], torch.Tensor]:
    x = data((16, 8192), 1)
    return lambda: (torch.fft.rfft(x).abs() - 1).square().mean()


if __name__ == "__main__":
    job = globals()[sys.argv[1]]()
    print(job().item(), min(timeit.repeat(lambda: torch.autograd.grad(job(), variables), number=1, repeat=10)))
