"""The inner loop of a model's kernels, in whole numbers, which take none of a board's heap.

For a board, the bundler has MicroPython's viper emitter turn it into machine code. So it calls
nothing, and no result passes 31 bits: a product is made from the 15-bit halves of its factors, and
loses its last 30 bits. A signed number is stored with `ZERO` added, as viper reads arrays unsigned.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from array import array

ZERO = 1 << 29
# A kernel's curve is a polynomial for each doubling of the squared distance.
OCTAVES = 42
COEFFICIENTS = 8
_HALF = 0x7FFF
_ROUND = 0x6000  # half of the last bit, and the mean product of the low halves, which is left out


def add_similarities(
    sums: "array[int]",
    sample: "array[int]",
    shift: int,
    rows: "array[int]",
    end: int,
    gains: "array[int]",
    curve: "array[int]",
    squares: "array[int]",
    inputs: int,
    terms: int,
) -> None:
    """Add to each term's sum the sample's similarity to each point, times the point's weight.

    Each of `rows` is a point's place, then its weight in each term. The sample is at a scale that
    is `shift` bits coarser. For each term, `gains` has one for each input, then the first octave.
    """
    at = 0
    while at < end:
        for i in range(inputs):
            gap = sample[i] - ZERO - (rows[at + i] >> shift)
            if gap < 0:
                gap = 0 - gap
            high = gap >> 15
            squares[i] = 2 * high * high + ((high * (gap & _HALF) + 0x1000) >> 13)
        at += inputs

        for term in range(terms):
            weight = rows[at + term] - ZERO
            if weight == 0:
                continue
            first = term * (inputs + 1)
            distance = 0
            for i in range(inputs):
                a = gains[first + i]
                b = squares[i]
                cross = (a >> 15) * (b & _HALF) + (a & _HALF) * (b >> 15)
                distance += (a >> 15) * (b >> 15) + ((cross + _ROUND) >> 15)

            octave = gains[first + inputs] - ZERO + 2 * shift
            if distance <= 0:
                distance = ZERO
                octave = 0
            while distance < ZERO:
                distance <<= 1
                octave -= 1
            if octave >= OCTAVES:
                continue
            first = 0 if octave < 0 else octave * COEFFICIENTS

            a = 0
            b = (distance - ZERO) << 1
            for i in range(COEFFICIENTS):
                cross = (a >> 15) * (b & _HALF) + (a & _HALF) * (b >> 15)
                a = (a >> 15) * (b >> 15) + ((cross + _ROUND) >> 15) + curve[first + i] - ZERO

            cross = (a >> 15) * (weight & _HALF) + (a & _HALF) * (weight >> 15)
            sums[term] = sums[term] + (a >> 15) * (weight >> 15) + ((cross + _ROUND) >> 15)
        at += terms
