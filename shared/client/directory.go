package client

import (
	"cmp"
	"slices"

	"github.com/liop/liop/shared/protocol"
)

// A directory says what each name leads to at one moment. It never changes.
type directory struct {
	catalog protocol.Catalog
	// routes holds every name that works, which is more than are listed.
	routes map[offerKey]*route
	// claimants holds, best first, the live nodes that offer each plain name.
	claimants map[offerKey][]*route
	listed    []Route
	// absent holds the offers that do not work, and why.
	absent    []absence
	answering int
	replaced  chan struct{} // closed when there is a newer directory
}

// A route leads to one offer of one node.
type route struct {
	*offer
	node    *node
	profile *profile
}

type absence struct {
	Hidden
	reason protocol.Reason
}

// A claim is a live node's bid for a name. The lowest rank wins, then the earliest turn.
type claim struct {
	route
	rank int
	turn uint64
}

func newDirectory(nodes map[string]*node, reserved []string) *directory {
	d := &directory{routes: map[offerKey]*route{}, claimants: map[offerKey][]*route{}, replaced: make(chan struct{})}
	var claims []claim
	for _, n := range nodes {
		if n.answering() {
			d.answering++
			for _, hidden := range n.profile.hidden {
				d.absent = append(d.absent, absence{hidden, protocol.ErrNotFound})
			}
		}
		if n.profile == nil {
			continue
		}
		for i := range n.profile.offers {
			switch o := &n.profile.offers[i]; {
			case n.state == Live:
				claims = append(claims, claim{route{o, n, n.profile}, n.rank(o.kind), n.since[o.offerKey]})
			case o.kind != toolKind:
			case n.state == Rejected:
				d.absent = append(d.absent, absence{n.profile.hide(o.offerKey, n.problem), protocol.ErrUnauthorized})
			default:
				d.absent = append(d.absent, absence{n.profile.hide(o.offerKey, "the node is gone: "+n.problem), protocol.ErrUnavailable})
			}
		}
	}
	slices.SortFunc(claims, func(a, b claim) int {
		return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.turn, b.turn),
			cmp.Compare(a.profile.name, b.profile.name), cmp.Compare(a.node.id, b.node.id), cmp.Compare(a.name, b.name))
	})
	for i := range claims {
		d.grant(&claims[i].route, reserved)
	}
	d.sort()
	return d
}

// rank puts a node that proved our token first. For prompts and resources, to
// which nothing secret is sent, it also prefers a node that will let us in.
func (n *node) rank(k kind) int {
	switch {
	case n.provenToken != "":
		return 0
	case k != toolKind && n.profile.manifest.TokenRequired:
		return 2
	}
	return 1
}

// grant routes whichever of an offer's names are still free, and lists it under the best.
func (d *directory) grant(r *route, reserved []string) {
	take := func(name string) bool {
		key := offerKey{r.kind, name}
		if d.routes[key] != nil || r.kind == toolKind && slices.Contains(reserved, name) {
			return false
		}
		d.routes[key] = r
		return true
	}
	plain, qualified := plainName(r.offerKey), qualifiedName(r.offerKey, r.profile)
	d.claimants[offerKey{r.kind, plain}] = append(d.claimants[offerKey{r.kind, plain}], r)
	hasPlain, hasQualified := take(plain), take(qualified)
	take(r.name) // the node's own spelling, such as bank.query
	switch {
	case hasPlain:
		d.list(plain, r)
	case sameEverywhere(r.offerKey):
	case hasQualified:
		d.list(qualified, r)
	default:
		d.absent = append(d.absent, absence{r.profile.hide(r.offerKey, "other nodes hold its names"), protocol.ErrNotFound})
	}
}

func (d *directory) list(name string, r *route) {
	switch r.kind {
	case toolKind:
		tool := r.tool
		tool.Name = name
		d.catalog.Tools = append(d.catalog.Tools, tool)
		d.listed = append(d.listed, Route{Tool: name, RemoteName: r.name, Node: r.profile.name, PeerID: r.node.id})
	case promptKind:
		prompt := r.prompt
		prompt.Name = name
		d.catalog.Prompts = append(d.catalog.Prompts, prompt)
	case resourceKind:
		resource := r.resource
		resource.URI = name
		d.catalog.Resources = append(d.catalog.Resources, resource)
	}
}

func (d *directory) sort() {
	slices.SortFunc(d.catalog.Tools, func(a, b protocol.Tool) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortFunc(d.catalog.Prompts, func(a, b protocol.Prompt) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortFunc(d.catalog.Resources, func(a, b protocol.Resource) int { return cmp.Compare(a.URI, b.URI) })
	slices.SortFunc(d.listed, func(a, b Route) int { return cmp.Compare(a.Tool, b.Tool) })
	slices.SortFunc(d.absent, func(a, b absence) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.reason, b.reason), cmp.Compare(a.PeerID, b.PeerID))
	})
}

// names returns the listed names of one kind.
func (d *directory) names(k kind) []string {
	var names []string
	switch k {
	case toolKind:
		for _, tool := range d.catalog.Tools {
			names = append(names, tool.Name)
		}
	case promptKind:
		for _, prompt := range d.catalog.Prompts {
			names = append(names, prompt.Name)
		}
	case resourceKind:
		for _, resource := range d.catalog.Resources {
			names = append(names, resource.URI)
		}
	}
	return names
}
