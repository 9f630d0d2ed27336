import torch

from gloredi.training.soap import REFRESH_STEPS, Soap


def test_a_parameter_steps_the_same_in_a_stack_as_alone():
    generator = torch.Generator().manual_seed(0)
    shapes = [(4, 3, 2, 2)] * 3 + [(5, 5)] * 2 + [(4,)] * 2
    starts = [torch.randn(shape, generator=generator) for shape in shapes]
    stacked, alone = ([one.clone().requires_grad_() for one in starts] for _ in range(2))
    optimisers = [Soap(stacked), *(Soap([one]) for one in alone)]
    for step in range(REFRESH_STEPS + 2):
        for number, (first, second) in enumerate(zip(stacked, alone, strict=True)):
            if (step, number) != (3, 1):  # the loss need not reach them all
                first.grad = torch.randn(first.shape, generator=generator)
                second.grad = first.grad.clone()
        for optimiser in optimisers:
            optimiser.step(0.01)
    torch.testing.assert_close(stacked, alone, atol=1e-3, rtol=0)
    assert all((end - start).abs().max() > 0.01 for end, start in zip(alone, starts, strict=True))
