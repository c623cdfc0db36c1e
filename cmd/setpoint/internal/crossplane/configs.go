package crossplane

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/takeover"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/providers/terraform/exchange"
)

// config is a ProviderConfig. One that is stored already is never changed.
type config struct {
	key key
	// exported and stored may each be nil.
	exported *object
	stored   *apiv1.Resource
	used     bool
	// lacks says what must be supplied before it can be used, or is "".
	lacks string
}

func (c *config) String() string {
	if c.key.namespace == clusterNamespace {
		return "the ClusterProviderConfig " + c.key.name
	}
	return fmt.Sprintf("the ProviderConfig %s of the namespace %s", c.key.name, c.key.namespace)
}

func (c *config) manifest() map[string]any {
	return c.exported.document(c.key, c.exported.members("spec"))
}

// secret is a Secret that the export names. One that is stored already is never changed, since a new value in it could
// change a password.
type secret struct {
	// exported and stored are nil if there is no such Secret.
	exported, stored map[string]string
	// used says that a SecretRef names it, and connection that it is the connection secret of an imported resource.
	used, connection bool
}

// findConfigs gives each resource its ProviderConfig.
func (im *importer) findConfigs(ctx context.Context) error {
	for _, m := range im.resources {
		k := key{
			manifest.KindName(m.served.GetConfigGroup(), "ProviderConfig"),
			location{m.key.namespace, cmp.Or(m.text("spec.providerConfigRef.name"), "default")},
		}
		if m.configKind() == "ClusterProviderConfig" {
			k.namespace = clusterNamespace
		}
		if im.configs[k] == nil {
			im.configs[k] = &config{key: k}
		}
		if m.config = im.configs[k]; !m.config.used {
			if err := im.use(ctx, m.config); err != nil {
				return err
			}
		}
	}
	for _, c := range im.configs {
		if !c.used {
			im.note(c.exported.address(), "not imported, since no imported resource uses it")
		}
	}
	return nil
}

// configKind returns the kind in providerConfigRef, which only the namespaced form has.
func (o *object) configKind() string {
	if o.namespace != "" && o.members("spec.providerConfigRef") == nil {
		return "ClusterProviderConfig"
	}
	return o.text("spec.providerConfigRef.kind")
}

// use looks for a ProviderConfig and its Secrets, and notes what is missing.
func (im *importer) use(ctx context.Context, c *config) error {
	stored, err := im.list(ctx, c.key)
	if err != nil {
		return err
	}
	c.used, c.stored = true, stored[c.key.name]
	var spec map[string]any
	switch {
	case c.stored != nil:
		spec, _ = jsondoc.ParseObject(c.stored.GetSpec()) // The server has encoded it.
		if c.exported != nil && jsondoc.Encode(spec) != jsondoc.Encode(c.exported.members("spec")) {
			im.note(c.exported.address(), "Setpoint has another one of this name, which is used as it is")
		}
	case c.exported != nil:
		spec = c.exported.members("spec")
	default:
		c.lacks = "it"
	}
	for _, ref := range secretRefs(spec) {
		at := secretLocation(ref, c.key.namespace)
		s, err := im.secret(ctx, at)
		if err != nil {
			return err
		}
		if s.exported == nil && s.stored == nil {
			c.lacks = "its Secret " + at.String()
		}
	}
	if c.lacks != "" {
		im.note(c.String(), "neither the export nor Setpoint has %s, so its resources wait and their manifests are not "+
			"checked; add that to the export or apply it, and repeat the import before the takeover", c.lacks)
	}
	return nil
}

func secretRefs(v any) (refs []map[string]any) {
	eachSecretRef(v, false, func(ref map[string]any) { refs = append(refs, ref) })
	return refs
}

// secretLocation returns where a SecretRef leads from a namespace.
func secretLocation(ref map[string]any, from string) location {
	namespace, name, _ := strings.Cut(exchange.SecretName(ref), "/")
	return location{cmp.Or(namespace, from), name}
}

// secret returns a Secret that a SecretRef names.
func (im *importer) secret(ctx context.Context, at location) (*secret, error) {
	s := im.known(at)
	if s.used {
		return s, nil
	}
	s.used = true
	ref := &apiv1.ResourceRef{Kind: "secret.core", Namespace: at.namespace, Name: at.name}
	response, err := im.client.Get(ctx, &apiv1.GetRequest{Ref: ref, Reveal: true})
	if errors.Is(err, client.ErrNotFound) {
		return s, nil
	}
	if err != nil {
		return nil, fmt.Errorf("look for the Secret %s: %w", at, err)
	}
	s.stored = map[string]string{}
	maps.Copy(s.stored, response.GetResource().GetStringData())
	for name, value := range response.GetResource().GetData() {
		s.stored[name] = string(value)
	}
	if s.exported != nil && !s.connection && !maps.Equal(s.stored, s.exported) {
		im.note("secret/"+at.name+" in "+at.namespace, "Setpoint has other values under this name, which it keeps")
	}
	return s, nil
}

func (im *importer) known(at location) *secret {
	if im.secrets[at] == nil {
		im.secrets[at] = &secret{exported: im.export.secrets[at]}
	}
	return im.secrets[at]
}

// values returns the values that a resource will get from the Secret, if they are also those that Crossplane had.
func (s *secret) values() map[string]string {
	if s.stored == nil {
		return s.exported
	}
	values := maps.Clone(s.stored)
	maps.DeleteFunc(values, func(name, value string) bool {
		exported, found := s.exported[name]
		return found && exported != value
	})
	return values
}

// connectionSecret returns where the resource writes its connection secret. The name is "" if it has none.
func (m *managed) connectionSecret() location {
	return secretLocation(m.members("spec.writeConnectionSecretToRef"), m.key.namespace)
}

func (o *object) secretRefs() []map[string]any {
	return secretRefs([]any{o.members("spec.forProvider"), o.members("spec.initProvider")})
}

// findConnectionSecrets marks the Secrets that the observers will write, so that the import does not take their names.
func (im *importer) findConnectionSecrets() {
	for _, m := range im.resources {
		at := m.connectionSecret()
		m.ownsNoSecret = slices.ContainsFunc(m.secretRefs(), func(ref map[string]any) bool {
			return secretLocation(ref, m.key.namespace) == at
		})
		if at.name != "" && !m.ownsNoSecret {
			im.known(at).connection = true
		}
	}
}

// addSecrets gives a record the values that the external resource is taken to have.
func (im *importer) addSecrets(ctx context.Context, m *managed, record *exchange.Managed) error {
	record.Secrets, record.Connection = map[string]map[string]string{}, im.export.secrets[m.connectionSecret()]
	refs := m.secretRefs()
	if m.isTakenOver() {
		// Its state cannot be given a value any more, so a Secret that it does not have yet would be written.
		stored, _ := jsondoc.ParseObject(m.existing.GetSpec()) // The server has encoded it.
		refs, record.Connection = secretRefs(stored), nil
		if stored["ignoreFields"] != nil {
			refs = nil
		}
	}
	// An earlier import may have had a secret that the target shows only once, such as that of an access key.
	if at := m.connectionSecret(); m.existing != nil && record.Connection == nil && at.name != "" && len(refs) == 0 {
		s, err := im.secret(ctx, at)
		if err != nil {
			return err
		}
		record.Connection = s.stored
	}
	for _, ref := range refs {
		s, err := im.secret(ctx, secretLocation(ref, m.key.namespace))
		if err != nil {
			return err
		}
		values := s.values()
		if m.isTakenOver() {
			values = s.stored
		}
		if values != nil {
			record.Secrets[exchange.SecretName(ref)] = values
		}
	}
	return nil
}

// newConfigs returns the Secrets and the ProviderConfigs that the import has to store.
func (im *importer) newConfigs() (all []*apiv1.Resource, err error) {
	for at, s := range im.secrets {
		if !s.used || s.connection || s.stored != nil || s.exported == nil {
			continue
		}
		data := map[string][]byte{}
		for name, value := range s.exported {
			data[name] = []byte(value)
		}
		all = append(all, &apiv1.Resource{
			ApiVersion: "v1", Kind: "Secret", Data: data, Metadata: &apiv1.Metadata{Namespace: at.namespace, Name: at.name},
		})
	}
	for _, c := range im.configs {
		if !c.used || c.stored != nil || c.exported == nil {
			continue
		}
		r, err := takeover.ResourceOf(c.manifest())
		if err != nil {
			return nil, fmt.Errorf("%s: %w", c.exported.address(), err)
		}
		all = append(all, r)
	}
	return all, nil
}

func (im *importer) storeConfigs(ctx context.Context) error {
	all, err := im.newConfigs()
	if err != nil {
		return err
	}
	for _, batch := range takeover.Batches(all, resourceBytes) {
		if _, err := takeover.Apply(ctx, im.client, &apiv1.ApplyRequest{Resources: batch}); err != nil {
			return err
		}
	}
	return nil
}

func resourceBytes(r *apiv1.Resource) int { return proto.Size(r) }
