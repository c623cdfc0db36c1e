package localpg

import (
	"cmp"
	"context"
	"log/slog"
)

// Find returns the folder of the programs that Start would use for a new cluster,
// and like Start may fetch them. Of cfg it reads only Offline and Log.
func Find(ctx context.Context, cfg Config) (string, error) {
	cfg.Log = cmp.Or(cfg.Log, slog.New(slog.DiscardHandler))
	return machineSource().find(ctx, anyMajor, cfg)
}
