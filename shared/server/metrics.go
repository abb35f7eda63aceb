package server

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// unknownTool stands for any name that the node does not offer, so that no caller chooses a label.
const unknownTool = "(unknown)"

type metrics struct {
	calls    *prometheus.CounterVec
	latency  *prometheus.HistogramVec
	inFlight prometheus.Gauge
}

func newMetrics() metrics {
	return metrics{
		calls: prometheus.NewCounterVec(prometheus.CounterOpts{Name: "liop_calls_total", Help: "Tool calls, answered or refused."}, []string{"tool", "outcome"}),
		latency: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "liop_call_duration_seconds", Help: "How long tool calls took.", Buckets: prometheus.ExponentialBuckets(0.0005, 2, 15),
		}, []string{"tool"}),
		inFlight: prometheus.NewGauge(prometheus.GaugeOpts{Name: "liop_calls_in_flight", Help: "Tool calls that are running."}),
	}
}

// Metrics serves the node's Prometheus metrics, which hold no data. It checks no token.
func (s *Server) Metrics() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(s.metrics.calls, s.metrics.latency, s.metrics.inFlight, budgetCollector{s},
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

var (
	budgetSpent = prometheus.NewDesc("liop_budget_spent_rho", "What a private table has spent.", []string{"tool"}, nil)
	budgetTotal = prometheus.NewDesc("liop_budget_total_rho", "A private table's whole budget.", []string{"tool"}, nil)
)

type budgetCollector struct{ server *Server }

func (budgetCollector) Describe(out chan<- *prometheus.Desc) {
	out <- budgetSpent
	out <- budgetTotal
}

func (c budgetCollector) Collect(out chan<- prometheus.Metric) {
	c.server.mu.RLock()
	datasets := c.server.datasets
	c.server.mu.RUnlock()
	for _, d := range datasets {
		if spent, total := d.current.Load().balance(); total > 0 {
			out <- prometheus.MustNewConstMetric(budgetSpent, prometheus.GaugeValue, spent, d.Tool())
			out <- prometheus.MustNewConstMetric(budgetTotal, prometheus.GaugeValue, total, d.Tool())
		}
	}
}
