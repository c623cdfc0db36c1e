// Package deploy tests docker-compose.yml and the Helm chart on a real engine and a real
// cluster, and judges them by what appears in the playground's Postgres and NATS.
//
// `make test-compose` and `make test-k8s` build what the tests need and run them.
package deploy
