package serve

import (
	"google.golang.org/grpc/experimental"
	"google.golang.org/grpc/mem"
)

// gRPC's default pool has no buffer size between 32 KiB and 1 MiB, so each batch of a few dozen resources would
// take and clear a whole mebibyte. The pool can be replaced only during initialisation.
func init() { //nolint:gochecknoinits // See above.
	if pool, err := mem.NewBinaryTieredBufferPool(8, 10, 12, 14, 15, 16, 17, 18, 19, 20); err == nil {
		experimental.SetDefaultBufferPool(pool)
	}
}
