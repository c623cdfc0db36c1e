package pods

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/setpoint/setpoint/internal/resource/configmap"
	"github.com/setpoint/setpoint/internal/resource/pod"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// content is what was last read of a Secret or a ConfigMap. Its zero value stands for one that does not exist.
type content struct {
	version string
	// values has every value. variables has those that may become variables, which leaves out binaryData.
	values, variables map[string]string
}

// readAll caches the content of some sources. It keeps what is cached already, unless fresh is set and the server
// answers.
func (p *pass) readAll(ctx context.Context, sources []pod.Source, fresh bool) error {
	for _, source := range sources {
		if _, known := p.contents[source]; !known || fresh && p.permit.answered {
			if err := p.read(ctx, source); err != nil && !known {
				return err
			}
		}
	}
	return nil
}

// read caches the current content of a source.
func (p *pass) read(ctx context.Context, source pod.Source) error {
	r, err := p.get(ctx, source, source.Kind == pod.Secret)
	if err != nil {
		return err
	}
	var read content
	if r != nil {
		if read, err = contentOf(source, r); err != nil {
			return err
		}
	}
	if p.contents == nil {
		p.contents = map[pod.Source]content{}
	}
	p.contents[source] = read
	return nil
}

// readIfChanged is like read, but reveals a Secret only if it has changed, since each reveal is audited.
func (p *pass) readIfChanged(ctx context.Context, source pod.Source) error {
	if cached, known := p.contents[source]; known && source.Kind == pod.Secret {
		if r, err := p.get(ctx, source, false); err != nil || r.GetMetadata().GetResourceVersion() == cached.version {
			return err
		}
	}
	return p.read(ctx, source)
}

// get returns nil if the source does not exist.
func (p *pass) get(ctx context.Context, source pod.Source, reveal bool) (*apiv1.Resource, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	got, err := p.Direct.Get(ctx, &apiv1.GetRequest{
		Ref: &apiv1.ResourceRef{Kind: source.Kind + ".core", Namespace: p.Namespace, Name: source.Name}, Reveal: reveal,
	})
	if err != nil && status.Code(err) != codes.NotFound {
		return nil, fmt.Errorf("cannot read %s: %s", source, status.Convert(err).Message())
	}
	return got.GetResource(), nil
}

func contentOf(source pod.Source, r *apiv1.Resource) (content, error) {
	c := content{version: r.GetMetadata().GetResourceVersion(), values: texts(r.GetData())}
	if source.Kind == pod.Secret {
		maps.Copy(c.values, r.GetStringData())
		c.variables = c.values
		return c, nil
	}
	spec, err := configmap.Parse(r.GetSpec())
	if err != nil {
		return content{}, err
	}
	values, err := spec.Values()
	c.values, c.variables = texts(values), texts(spec.Text())
	return c, err
}

func texts(values map[string][]byte) map[string]string {
	all := make(map[string]string, len(values))
	for key, value := range values {
		all[key] = string(value)
	}
	return all
}

func (t *localPod) secretValues() (all []string) {
	for source, c := range t.contents {
		if source.Kind == pod.Secret {
			all = slices.AppendSeq(all, maps.Values(c.values))
		}
	}
	return all
}
