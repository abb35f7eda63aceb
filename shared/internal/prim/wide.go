package prim

import "math"

// A wide is a number in twice the usual precision: hi is the nearest float64, and lo the rest.
//
// Go's Pow, Exp and logarithms err by several units in the last place, and
// differently on each processor, which would move values across a histogram's
// edges. Those here round once. A product that is added to is converted to
// float64 first, which forbids the compiler to fuse the two.
type wide struct{ hi, lo float64 }

var (
	ln2    = wide{math.Ln2, 2.3190468138462996e-17}
	ln10   = wide{math.Ln10, -2.1707562233822494e-16}
	halfPi = wide{math.Pi / 2, 6.123233995736766e-17}
)

func exactSum(x, y float64) wide {
	sum := x + y
	part := sum - x
	return wide{sum, (x - (sum - part)) + (y - part)}
}

func (x wide) plus(y wide) wide {
	sum := exactSum(x.hi, y.hi)
	return exactSum(sum.hi, sum.lo+x.lo+y.lo)
}

func (x wide) minus(y wide) wide { return x.plus(wide{-y.hi, -y.lo}) }

func (x wide) times(y wide) wide {
	product := float64(x.hi * y.hi)
	return exactSum(product, math.FMA(x.hi, y.lo, math.FMA(x.lo, y.hi, math.FMA(x.hi, y.hi, -product))))
}

func (x wide) over(y wide) wide {
	quotient := x.hi / y.hi
	return exactSum(quotient, math.FMA(-quotient, y.lo, math.FMA(-quotient, y.hi, x.hi)+x.lo)/y.hi)
}

const logSteps = 128

// logTable holds the logarithm of i/logSteps, from a little below √½ to a little above √2.
var logTable = func() (table [logSteps * 3 / 2]wide) {
	for i := logSteps * 2 / 3; i < len(table); i++ {
		ratio := wide{float64(i - logSteps), 0}.over(wide{float64(i + logSteps), 0})
		power := ratio.plus(ratio)
		for n := 1.0; n < 36; n += 2 {
			table[i] = table[i].plus(power.over(wide{n, 0}))
			power = power.times(ratio).times(ratio)
		}
	}
	return table
}()

// log takes a finite x above 0.
func log(x float64) wide {
	fraction, exponent := math.Frexp(x)
	if fraction < math.Sqrt2/2 {
		fraction, exponent = fraction+fraction, exponent-1
	}
	step := int(fraction*logSteps + 0.5)
	near := float64(step) / logSteps
	ratio := wide{fraction - near, 0}.over(exactSum(fraction, near))
	square := ratio.hi * ratio.hi
	tail := math.FMA(ratio.hi*square, math.FMA(square, math.FMA(square, 1.0/7, 1.0/5), 1.0/3), ratio.lo)
	return ln2.times(wide{float64(exponent), 0}).plus(logTable[step]).plus(wide{2 * ratio.hi, 2 * tail})
}

func exp(x wide) float64 {
	if !(math.Abs(x.hi) < 800) {
		return math.Exp(x.hi)
	}
	exponent := math.RoundToEven(x.hi / math.Ln2)
	x = x.minus(ln2.times(wide{exponent, 0}))
	step := int(math.FMA(x.hi, math.FMA(x.hi, math.FMA(x.hi, 1.0/6, 0.5), 1), 1)*logSteps + 0.5)
	x = x.minus(logTable[step])
	tail := 0.0
	for _, term := range [...]float64{1.0 / 5040, 1.0 / 720, 1.0 / 120, 1.0 / 24, 1.0 / 6, 1.0 / 2} {
		tail = math.FMA(tail, x.hi, term)
	}
	result := exactSum(1, x.hi)
	result.lo += math.FMA(x.hi*x.hi, tail, x.lo)
	return math.Ldexp(result.times(wide{float64(step) / logSteps, 0}).hi, int(exponent))
}
