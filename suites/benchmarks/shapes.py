"""The shapes of real models' parameters."""

Shape = tuple[int, ...]


def resnet50() -> list[Shape]:
    """25,557,032 weights in 161 tensors. He et al., "Deep Residual Learning", 2016."""
    shapes: list[Shape] = []

    def normalised(outputs: int, inputs: int, size: int) -> None:
        shapes.extend([(outputs, inputs, size, size), (outputs,), (outputs,)])

    normalised(channels := 64, 3, 7)
    for width, blocks in ((64, 3), (128, 4), (256, 6), (512, 3)):
        normalised(4 * width, channels, 1)
        for _ in range(blocks):
            normalised(width, channels, 1)
            normalised(width, width, 3)
            normalised(channels := 4 * width, width, 1)
    return [*shapes, (1000, channels), (1000,)]


def gpt2_small() -> list[Shape]:
    """124,439,808 weights in 148 tensors. Radford et al., 2019."""
    d = 768
    norm: list[Shape] = [(d,), (d,)]
    sizes = ((d, 3 * d), (d, d), (d, 4 * d), (4 * d, d))
    dense: list[Shape] = [
        shape for inputs, outputs in sizes for shape in ((inputs, outputs), (outputs,))
    ]
    return [(50257, d), (1024, d), *(norm * 2 + dense) * 12, *norm]
