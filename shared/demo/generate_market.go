package demo

import (
	"math"
	"sync"
	"time"

	"github.com/liop/liop/shared/table"
)

var (
	tickers = [...]struct {
		symbol     string
		price      float64 // what the price is drawn back to
		beta       float64 // its response to the whole market
		volatility float64 // of its own, per trade
	}{
		{"ALFA", 190, 1, 1e-4}, {"BRVO", 420, 0.9, 1e-4}, {"CHRL", 140, 1.1, 1.5e-4}, {"DLTA", 75, 1.3, 2e-4},
		{"ECHO", 880, 1.7, 3e-4}, {"FXTR", 250, 1.9, 4e-4}, {"GOLF", 36, 0.4, 1e-4}, {"HOTL", 58, -0.5, 1.5e-4},
	}
	tickerShares = []float64{22, 18, 13, 11, 14, 12, 5, 5}
)

// Market is a moving window over a synthetic stream of trades in eight made-up
// tickers. Prices share a market factor, buys lift the price, large moves come
// with large volumes, and volatile tickers have wide spreads. The same seed
// gives the same stream. A Market is safe for concurrent use.
type Market struct {
	mu      sync.Mutex
	sampler *sampler
	window  []trade // a ring
	oldest  int
	clock   time.Duration         // since the stream opened
	index   float64               // the log of the market factor
	drift   [len(tickers)]float64 // the log of each ticker's own factor
}

type trade struct {
	at                      time.Duration
	price, bid, ask, volume float64
	ticker                  uint8
	buy                     bool
}

// NewMarket returns a market whose window is already full, with that many trades.
func NewMarket(rows int, seed uint64) *Market {
	m := &Market{sampler: newSampler(seed), window: make([]trade, max(0, rows))}
	m.Advance(rows)
	return m
}

// Advance adds that many trades, and drops as many of the oldest.
func (m *Market) Advance(ticks int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.window) == 0 {
		return
	}
	for range ticks {
		m.window[m.oldest] = m.nextTrade()
		m.oldest = (m.oldest + 1) % len(m.window)
	}
}

func (m *Market) nextTrade() trade {
	const reversion = 1 - 1e-5 // keeps prices in range however long the stream runs
	s := m.sampler
	n := s.pick(tickerShares)
	ticker, shock := &tickers[n], s.NormFloat64()
	m.clock += time.Duration(1+s.IntN(19)) * time.Millisecond
	m.index = m.index*reversion + s.normal(0, 5e-5)
	m.drift[n] = m.drift[n]*reversion + shock*ticker.volatility

	middle := ticker.price * math.Exp(ticker.beta*m.index+m.drift[n])
	halfSpread := 0.01 + middle*ticker.volatility*s.Float64()
	t := trade{
		at: m.clock, ticker: uint8(n), buy: s.normal(shock, 1) > 0,
		bid: roundTo(middle-halfSpread, 2), ask: roundTo(middle+halfSpread, 2),
		volume: math.Ceil(s.logNormal(4+0.6*math.Abs(shock), 0.6)),
	}
	t.price = t.bid
	if t.buy {
		t.price = t.ask
	}
	return t
}

// Table returns the window as it is now, oldest trade first, with the columns
// timestamp, ticker, price, bid, ask, volume and side ("buy" or "sell").
func (m *Market) Table() *table.Table {
	m.mu.Lock()
	defer m.mu.Unlock()
	b := table.NewBuilder()
	var (
		timestamp, ticker = b.Column("timestamp"), b.Column("ticker")
		price, bid, ask   = b.Column("price"), b.Column("bid"), b.Column("ask")
		volume, side      = b.Column("volume"), b.Column("side")
		text              []byte
	)
	return generate(b, len(m.window), func(i int) {
		t := m.window[(m.oldest+i)%len(m.window)]
		text = firstDay.Add(t.at).AppendFormat(text[:0], "2006-01-02T15:04:05.000Z")
		timestamp.TextBytes(text)
		ticker.Text(tickers[t.ticker].symbol)
		price.Number(t.price)
		bid.Number(t.bid)
		ask.Number(t.ask)
		volume.Number(t.volume)
		if t.buy {
			side.Text("buy")
		} else {
			side.Text("sell")
		}
	})
}
