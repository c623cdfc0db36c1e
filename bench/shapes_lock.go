package main

import (
	"context"
	"errors"
	"io"
	"net/http"
	"regexp"
	"strconv"
)

var lockBucket = regexp.MustCompile(`store_lock_held_seconds_bucket\{le="([^"]+)"\} (\S+)`)

// bucket counts the batches that have held the store's lock for at most some seconds.
type bucket struct{ seconds, batches float64 }

// lockHolds returns the state service's histogram of lock holds, shortest first.
func (s *site) lockHolds(ctx context.Context) (buckets []bucket, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+s.State.Health+"/metrics", nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	for _, found := range lockBucket.FindAllStringSubmatch(string(text), -1) {
		seconds, secondsErr := strconv.ParseFloat(found[1], 64)
		batches, batchesErr := strconv.ParseFloat(found[2], 64)
		buckets = append(buckets, bucket{seconds, batches})
		err = errors.Join(err, secondsErr, batchesErr)
	}
	if err == nil && len(buckets) == 0 {
		err = errors.New("the state service does not export how long it holds the lock")
	}
	return buckets, err
}

// longestHold returns the bound, in seconds, of the highest bucket that has gained a batch.
func longestHold(before, after []bucket) float64 {
	gained := func(i int) float64 { return after[i].batches - before[i].batches }
	i := 0
	for gained(i) < gained(len(after)-1) {
		i++
	}
	return after[i].seconds
}
