package nats

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// parallelReads bounds the requests that one batch has under way.
	parallelReads = 16
	// minWantedPerPage is how many wanted entries make a page of a listing cheaper than asking by name. A page has up
	// to 256 entries, and each costs a cluster one message.
	minWantedPerPage = 8
	// batchTimeout bounds a whole batch, so that a silent server does not cost one timeout for each resource.
	batchTimeout = 20 * time.Second
)

// entry is a stream or a consumer, as the server describes it.
type entry struct {
	// Stream and Name are set for a consumer only.
	Stream  string    `json:"stream_name"`
	Name    string    `json:"name"`
	Config  settings  `json:"config"`
	Created time.Time `json:"created"`
	Cluster *struct {
		Leader   string     `json:"leader"`
		Replicas []struct{} `json:"replicas"`
		// Desired is set while it is being moved or scaled.
		Desired *struct{} `json:"desired"`
	} `json:"cluster"`
}

func (e *entry) location() location {
	if e.Name != "" {
		return location{e.Stream, e.Name}
	}
	return location{stream: valueOf[string](e.Config, "name")}
}

func (e *entry) incarnation() string { return e.Created.UTC().Format(time.RFC3339Nano) }

func (e *entry) stamp() string { return valueOf[map[string]string](e.Config, metadataKey)[stampKey] }

func (e *entry) leaderless() bool {
	return e.Cluster != nil && e.Cluster.Leader == "" && len(e.Cluster.Replicas) > 0
}

// get returns the stream or consumer at a location, or nil if the server says that there is none.
func (s *session) get(ctx context.Context, at location) (*entry, error) {
	found, err := s.getUsage(ctx, at, nil)
	if found == nil {
		return nil, err
	}
	return &found.entry, nil
}

// usage is an entry together with the amount of data that it stores.
type usage struct {
	entry
	// Now is the server's time, by which it applies its limits.
	Now time.Time `json:"ts"`
	streamUsage
	consumerUsage
}

// getUsage is like get, and also returns what is stored. The request, unless nil, asks for more detail.
func (s *session) getUsage(ctx context.Context, at location, request any) (*usage, error) {
	var found usage
	switch err := s.read(ctx, at.endpoint("INFO"), request, &found); {
	case notFound(err):
		return nil, nil
	case err != nil:
		return nil, err
	case found.location() != at || found.Config == nil:
		return nil, fmt.Errorf("the answer to %s describes something else", at.endpoint("INFO"))
	default:
		return &found, nil
	}
}

// reading is the result of get.
type reading struct {
	*entry
	err error
}

// getAll reads many locations in few requests.
//
// A listing proves presence, but never absence. Its pages shift when an entry is deleted meanwhile, and it leaves
// out what is offline. So whatever it lacks is asked for by name.
func (s *session) getAll(ctx context.Context, wanted []location) map[location]reading {
	groups := map[string]map[location]bool{}
	for _, at := range wanted {
		if groups[at.listing()] == nil {
			groups[at.listing()] = map[location]bool{}
		}
		groups[at.listing()][at] = true
	}
	var (
		mu       sync.Mutex
		readings = make(map[location]reading, len(wanted))
		reads    errgroup.Group
	)
	keep := func(at location, r reading) {
		mu.Lock()
		defer mu.Unlock()
		readings[at] = r
	}
	reads.SetLimit(parallelReads)
	for listing, left := range groups {
		reads.Go(func() error {
			s.scan(ctx, listing, left, func(e *entry) { keep(e.location(), reading{entry: e}) })
			return nil
		})
	}
	_ = reads.Wait() // Errors are kept in the readings.
	for _, left := range groups {
		for at := range left {
			reads.Go(func() error {
				found, err := s.get(ctx, at)
				keep(at, reading{found, err})
				return nil
			})
		}
	}
	_ = reads.Wait()
	return readings
}

// page is one answer of a listing.
type page[Item any] struct {
	Total     int    `json:"total"`
	Limit     int    `json:"limit"`
	Streams   []Item `json:"streams"`
	Consumers []Item `json:"consumers"`
	// Missing names the entries whose servers did not answer, and which may be out of date.
	Missing []string `json:"missing"`
}

type pageRequest struct {
	Offset int `json:"offset"`
}

// scan reads a listing for as long as that is cheaper than asking by name. It removes each entry that it finds from
// left, and passes it to found. It ignores errors, since asking by name will report them.
func (s *session) scan(ctx context.Context, listing string, left map[location]bool, found func(*entry)) {
	for offset, pages := 0, 1; pages > 0 && len(left) >= pages*minWantedPerPage; {
		var p page[entry]
		if s.read(ctx, listing, pageRequest{offset}, &p) != nil || p.Limit <= 0 {
			return
		}
		for _, e := range slices.Concat(p.Streams, p.Consumers) {
			at := e.location()
			if left[at] && !slices.Contains(p.Missing, at.stream) && !slices.Contains(p.Missing, at.consumer) {
				delete(left, at)
				found(&e)
			}
		}
		offset += p.Limit
		pages = (p.Total - offset + p.Limit - 1) / p.Limit
	}
}

// names returns all that an endpoint such as STREAM.NAMES lists.
func (s *session) names(ctx context.Context, endpoint string) ([]string, error) {
	var names []string
	for {
		var p page[string]
		if err := s.read(ctx, endpoint, pageRequest{len(names)}, &p); err != nil {
			return nil, err
		}
		names = slices.Concat(names, p.Streams, p.Consumers)
		if len(names) >= p.Total || len(p.Streams)+len(p.Consumers) == 0 {
			slices.Sort(names)
			return slices.Compact(names), nil
		}
	}
}

func allStreams(ctx context.Context, s *session) ([]location, error) {
	names, err := s.names(ctx, "STREAM.NAMES")
	all := make([]location, len(names))
	for i, name := range names {
		all[i].stream = name
	}
	return all, err
}

func allConsumers(ctx context.Context, s *session) ([]location, error) {
	streams, err := allStreams(ctx, s)
	if err != nil {
		return nil, err
	}
	byStream := make([][]location, len(streams))
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(parallelReads)
	for i, at := range streams {
		reads.Go(func() error {
			names, err := s.names(ctx, "CONSUMER.NAMES."+at.stream)
			if err != nil && !notFound(err) {
				return fmt.Errorf("stream %q: %w", at.stream, err)
			}
			for _, name := range names {
				byStream[i] = append(byStream[i], location{at.stream, name})
			}
			return nil
		})
	}
	err = reads.Wait()
	return slices.Concat(byStream...), err
}
