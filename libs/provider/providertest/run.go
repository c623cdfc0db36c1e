package providertest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/setpoint/setpoint/internal/platform/rpc"
	"github.com/setpoint/setpoint/internal/platform/secure"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	pb "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

const (
	defaultPatience = 30 * time.Second
	startTime       = 5 * time.Second
)

// run is one suite against one provider.
type run struct {
	Suite
	address string
	dial    func(token string) (*grpc.ClientConn, error)
	conn    *grpc.ClientConn
	client  pb.ProviderServiceClient
	secrets secrets

	// These are set by prepare.
	description *description
	subjects    []*parsedCase
}

func connect(address, token string, suite Suite, options ...grpc.DialOption) (*run, error) {
	suite.Config = cmp.Or(suite.Config, "{}")
	suite.Patience = cmp.Or(suite.Patience, defaultPatience)
	r := &run{Suite: suite, address: address}
	r.secrets.add(token)
	options = append(options, rpc.OneReplica())
	r.dial = func(token string) (*grpc.ClientConn, error) { return rpc.Dial(address, token, options...) }
	var err error
	if r.conn, err = r.dial(token); err != nil {
		return nil, err
	}
	r.client = pb.NewProviderServiceClient(r.conn)
	return r, nil
}

func (r *run) close() { _ = r.conn.Close() }

// prepare runs the checks that need no external resource, and reads the suite. After an error no case can run.
func (r *run) prepare(ctx context.Context, report func(Result)) error {
	const whole = "provider"
	described, err := r.describe(ctx)
	if mismatch := secure.Mismatch(err); mismatch != "" {
		return fmt.Errorf("cannot connect to the provider at %s: %s", r.address, mismatch)
	} else if err != nil {
		return fmt.Errorf("ask the provider at %s for its kinds: %s; check its address and token",
			r.address, r.secrets.mask(callError(err).Error()))
	}
	r.description, err = readDescription(described)
	report(r.result(whole, "describes itself", err))
	if err != nil {
		return errors.New("no case can run until the provider's description is valid")
	}
	if err := r.readSuite(); err != nil {
		return errors.New(r.secrets.mask(err.Error()))
	}
	report(r.result(whole, "refuses a missing or wrong token", r.checkToken(ctx)))
	return nil
}

// describe waits a little for a provider that has only just been started.
func (r *run) describe(ctx context.Context) (described *pb.DescribeResponse, err error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	_, _ = poll(ctx, min(startTime, r.Patience), func() (bool, error) { // err has the cause of a failure.
		described, err = r.client.Describe(ctx, &pb.DescribeRequest{})
		return status.Code(err) != codes.Unavailable || secure.Mismatch(err) != "", nil
	})
	return described, err
}

func (r *run) readSuite() error {
	config, err := jsondoc.ParseObject(r.Config)
	for _, c := range r.Cases {
		// A kind that is not served is reported with its case.
		if k, _ := r.description.kind(c.APIVersion, c.Kind); k != nil && err == nil {
			r.secrets.addFrom(config, k.config)
			err = k.config.check(config)
		}
	}
	if err != nil {
		return fmt.Errorf("read the config: %w", err)
	}
	r.subjects, err = readCases(r.Cases, r.description)
	return err
}

// skip is the error of a check that does not apply.
type skip string

func (s skip) Error() string { return string(s) }

func (r *run) result(subject, check string, err error) Result {
	result := Result{Case: subject, Check: check}
	if why, ok := errors.AsType[skip](err); ok {
		result.Skipped = string(why)
	} else if err != nil {
		result.Failure = r.secrets.mask(err.Error())
	}
	return result
}

func callError(err error) error {
	s := status.Convert(err)
	return fmt.Errorf("%s: %s", s.Code(), s.Message())
}
