package demo

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/liop/liop/shared/mesh"
)

// nexusMetrics returns /metrics for the Nexus, which has no server to supply it.
func nexusMetrics(peer *mesh.Node) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "liop_peers", Help: "Peers connected to this node."},
			func() float64 { return float64(peer.Status().DHT.ConnectedPeers) }),
	)
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}
