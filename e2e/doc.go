// Package e2e tests the built programs: docker-compose.yml, containers that
// fail, and what crosses the wire. The tests need Docker, and fail without it:
//
//	scripts/with-docker go test -tags docker -count=1 ./e2e
//
// They rebuild the image liop:local and take the demo's ports, so stop a running demo first.
package e2e
