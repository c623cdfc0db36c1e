// Package crossplane registers Crossplane's managed resources as observers, and makes the manifests that take them over
// and the scripts that make Crossplane let go. It is a client of the API. It changes no external resource, and never
// calls a cluster.
package crossplane

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/takeover"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/providers/terraform/exchange"
)

// SourceAnnotation says which of Crossplane's objects an imported resource was made of.
const SourceAnnotation = "crossplane.setpoint.dev/source"

// clusterNamespace has the ClusterProviderConfigs.
const clusterNamespace = "setpoint-system"

// key identifies a resource in Setpoint. Its kind is the full name of the stored kind.
type key struct {
	kind string
	location
}

// managed is one of Crossplane's managed resources, and the resource that it becomes.
type managed struct {
	*object
	served *apiv1.Kind
	key    key
	config *config
	// existing is the resource that an earlier import has made of it, or nil.
	existing *apiv1.Resource

	// record is the text of its exchange.Import, and converted and privateState are the bridge's answer.
	record       string
	converted    exchange.Takeover
	privateState []byte
	// ownsNoSecret says that its connection secret is stored as an ordinary Secret.
	ownsNoSecret bool

	manifest map[string]any
	// uses has the resources that its manifest refers to.
	uses []*managed
}

func (m *managed) isTakenOver() bool { return m.existing != nil && !takeover.OnlyObserves(m.existing) }

type importer struct {
	client *client.Client
	// namespace gets the cluster-scoped resources.
	namespace string
	export    *Export
	kinds     manifest.KindIndex

	resources []*managed
	configs   map[key]*config
	secrets   map[location]*secret
	// listed caches the stored resources, by a key without a name.
	listed map[key]map[string]*apiv1.Resource
	notes  []string
}

// Import stores the observers for an export. Cluster-scoped resources go to the namespace. Earlier has the manifests
// that earlier imports have written, by the name of their file.
//
// It stores nothing unless the server accepts every manifest. After that it may be interrupted and repeated.
func Import(
	ctx context.Context, c *client.Client, namespace string, export *Export, earlier map[string][]map[string]any,
) (*takeover.Result, error) {
	listed, err := c.ListKinds(ctx, &apiv1.ListKindsRequest{})
	if err != nil {
		return nil, err
	}
	im := newImporter(namespace, export, listed.GetKinds())
	im.client = c
	if err := im.choose(); err != nil {
		return nil, fmt.Errorf("%w; nothing was stored", err)
	}
	for _, step := range []func(context.Context) error{
		im.findEarlier, im.findConfigs, im.makeRecords, im.convertAll, im.validate,
	} {
		if err := step(ctx); err != nil {
			return nil, fmt.Errorf("%w\nNothing was stored", err)
		}
	}
	if err := im.storeConfigs(ctx); err != nil {
		return nil, err
	}
	if err := im.convertWithConfigs(ctx); err != nil {
		return nil, err
	}
	result := &takeover.Result{Release: scripts(im.resources)}
	if err := im.addFiles(ctx, result, earlier); err != nil {
		return nil, err
	}
	var observers []takeover.Observer
	for _, m := range im.resources {
		if m.isTakenOver() {
			result.TakenOver++
			continue
		}
		im.noteWhatDiffers(m)
		observers = append(observers, takeover.Observer{
			Address: m.address(), Manifest: m.manifest, PrivateState: m.privateState, Bytes: 2 * m.bytes(),
		})
	}
	result.Notes = im.sortedNotes()
	return result, result.Store(ctx, c, observers)
}

func newImporter(namespace string, export *Export, kinds []*apiv1.Kind) *importer {
	return &importer{
		namespace: namespace, export: export, kinds: manifest.IndexKinds(kinds), configs: map[key]*config{},
		secrets: map[location]*secret{}, listed: map[key]map[string]*apiv1.Resource{},
	}
}

func (im *importer) note(address, format string, args ...any) {
	im.notes = append(im.notes, address+": "+fmt.Sprintf(format, args...))
}

func (im *importer) sortedNotes() []string {
	return slices.Compact(slices.Sorted(slices.Values(im.notes)))
}

// keyOf returns the kind that an object is stored as, or nil, and its key.
func (im *importer) keyOf(o *object) (*apiv1.Kind, key) {
	served := im.kinds[[2]string{o.apiVersion, o.kind}]
	k := key{manifest.KindName(served.GetGroup(), served.GetKind()), location{cmp.Or(o.namespace, im.namespace), o.name}}
	if o.kind == "ClusterProviderConfig" {
		k.namespace = clusterNamespace
	}
	return served, k
}

// choose finds the objects that can be imported, and notes the others.
func (im *importer) choose() error {
	taken := map[key]*object{}
	for _, o := range im.export.objects {
		served, k := im.keyOf(o)
		switch {
		case o.isSecret():
			continue
		case o.isConfig() && served != nil:
			im.configs[k] = &config{key: k, exported: o}
		case !o.isManaged():
			im.note(o.address(), "not imported, since it is neither a managed resource nor a ProviderConfig of a served kind")
			continue
		case served.GetForeignType() == "":
			im.note(o.address(), "not imported, since no registered plugin serves %s in %s; it stays with Crossplane",
				o.kind, o.apiVersion)
			continue
		case o.whyNotImported() != "":
			im.note(o.address(), "not imported, since %s; it stays with Crossplane", o.whyNotImported())
			continue
		default:
			im.resources = append(im.resources, &managed{object: o, served: served, key: k})
		}
		if other := taken[k]; other != nil {
			return fmt.Errorf("%s and %s would be the same resource; give the cluster-scoped ones another namespace with -n",
				other.address(), o.address())
		}
		taken[k] = o
	}
	if len(im.resources) == 0 {
		const problem = "the export has no managed resource that can be imported; for AWS, give the bridge " +
			"hashicorp/aws with --plugin, or `setpoint dev` with --terraform-plugin"
		return errors.New(strings.Join(append(im.sortedNotes(), problem), "\n"))
	}
	slices.SortFunc(im.resources, func(a, b *managed) int { return strings.Compare(a.address(), b.address()) })
	return nil
}

// list returns the stored resources with the kind and the namespace of a key, by their names.
func (im *importer) list(ctx context.Context, k key) (map[string]*apiv1.Resource, error) {
	if k.name = ""; im.listed[k] == nil {
		all, err := takeover.List(ctx, im.client, k.kind, k.namespace)
		if err != nil {
			return nil, err
		}
		im.listed[k] = map[string]*apiv1.Resource{}
		for _, r := range all {
			im.listed[k][r.GetMetadata().GetName()] = r
		}
	}
	return im.listed[k], nil
}

func sourceOf(r *apiv1.Resource) string { return r.GetMetadata().GetAnnotations()[SourceAnnotation] }

// findEarlier finds the resources that earlier imports have made, even if they have been renamed. It fails if another
// resource has a name that is needed.
func (im *importer) findEarlier(ctx context.Context) error {
	var failures []string
	for _, group := range takeover.Groups(im.resources, func(m *managed) [2]string {
		return [2]string{m.key.kind, m.key.namespace}
	}) {
		stored, err := im.list(ctx, group[0].key)
		if err != nil {
			return err
		}
		bySource := map[string]*apiv1.Resource{}
		for _, r := range stored {
			bySource[sourceOf(r)] = r
		}
		for _, m := range group {
			m.existing = cmp.Or(bySource[m.address()], stored[m.name])
			m.key.name = cmp.Or(m.existing.GetMetadata().GetName(), m.name)
			if m.existing != nil && !m.isSameAs(m.existing) {
				failures = append(failures, fmt.Sprintf("%s: %s in the namespace %s stands for another external resource",
					m.address(), manifest.ShortName(m.existing), m.key.namespace))
			}
		}
	}
	return takeover.Failure(failures, "Move those resources, or import into another namespace.")
}

// isSameAs reports whether a stored resource is what an import has made of m, or has its external resource. A manifest
// from the team's own repository replaces the annotations of the import.
func (m *managed) isSameAs(r *apiv1.Resource) bool {
	observed := &object{}
	observed.doc, _ = jsondoc.ParseObject(r.GetStatus()) // A status that cannot be read shows nothing.
	id, otherID := m.text("status.atProvider.id"), observed.text("atProvider.id")
	if sourceOf(r) == m.address() && (takeover.OnlyObserves(r) || id == "" || otherID == "") {
		return true
	}
	arn, otherARN := m.text("status.atProvider.arn"), observed.text("atProvider.arn")
	return id != "" && id == otherID && (arn == otherARN || arn == "" || otherARN == "")
}

func (im *importer) makeRecords(ctx context.Context) error {
	im.findConnectionSecrets()
	for _, m := range im.resources {
		given := &exchange.Managed{
			ExternalName: m.annotation(externalNameAnnotation), AtProvider: m.members("status.atProvider"),
			ForProvider: m.members("spec.forProvider"), InitProvider: m.members("spec.initProvider"),
			Updates: takeover.Allows(m.policies(), "Update"),
		}
		if err := im.addSecrets(ctx, m, given); err != nil {
			return err
		}
		text, err := json.Marshal(exchange.Import{Address: m.address(), Crossplane: given})
		if err != nil {
			return err
		}
		m.record = string(text)
	}
	return nil
}

func (m *managed) bytes() int { return len(m.record) }

// convertAll has the bridge convert each resource, without calling any target.
func (im *importer) convertAll(ctx context.Context) error {
	var failures []string
	for _, ofKind := range takeover.Groups(im.resources, func(m *managed) [2]string {
		return [2]string{m.key.kind, m.key.namespace}
	}) {
		failed, err := im.convert(ctx, ofKind, location{namespace: ofKind[0].key.namespace})
		if err != nil {
			return err
		}
		failures = append(failures, failed...)
	}
	declare(im.resources)
	return takeover.Failure(failures, "Leave those out of the export.")
}

// convertWithConfigs has the plugin check the resources whose ProviderConfigs can be used.
func (im *importer) convertWithConfigs(ctx context.Context) error {
	type route struct {
		kind   string
		config *config
	}
	for _, group := range takeover.Groups(im.resources, func(m *managed) route { return route{m.key.kind, m.config} }) {
		c := group[0].config
		if c.lacks != "" {
			continue
		}
		failures, err := im.convert(ctx, group, c.key.location)
		advice := fmt.Sprintf("No managed resource was stored. The plugin has to check the manifests, so %s must have its "+
			"settings and credentials.", c)
		if err != nil {
			return fmt.Errorf("%w\n%s", err, advice)
		}
		if err := takeover.Failure(failures, advice); err != nil {
			return err
		}
	}
	declare(im.resources)
	return nil
}

// convert converts resources of one kind through a ProviderConfig, whose name may be "". It returns why any of them
// could not be.
func (im *importer) convert(ctx context.Context, resources []*managed, config location) (failures []string, err error) {
	for _, batch := range takeover.Batches(resources, (*managed).bytes) {
		request := &apiv1.ConvertRecordsRequest{
			Kind: batch[0].key.kind, Namespace: config.namespace, ProviderConfig: config.name,
		}
		for _, m := range batch {
			request.Records = append(request.Records, m.record)
		}
		response, err := im.client.ConvertRecords(ctx, request)
		if err != nil {
			return nil, fmt.Errorf("convert the resources of the kind %s: %w", request.GetKind(), err)
		}
		for i, result := range response.GetResults() {
			m := batch[i]
			m.converted, m.privateState = exchange.Takeover{}, result.GetPrivateState()
			err := json.Unmarshal([]byte(result.GetDocument()), &m.converted)
			if err != nil || m.converted.Spec == nil {
				failures = append(failures, m.address()+": "+cmp.Or(result.GetError(),
					"the bridge's answer cannot be read; the bridge and this command must be of one release"))
			}
		}
	}
	return failures, nil
}

// validate has the server check all that the import would store, and the manifests that take it over.
func (im *importer) validate(ctx context.Context) error {
	all, err := im.newConfigs()
	if err != nil {
		return err
	}
	for _, m := range im.resources {
		r, err := takeover.ResourceOf(m.manifest)
		if err != nil {
			return fmt.Errorf("%s: %w", m.address(), err)
		}
		if !m.isTakenOver() {
			all = append(all, r)
		}
	}
	for _, batch := range takeover.Batches(all, resourceBytes) {
		if _, err := im.client.Apply(ctx, &apiv1.ApplyRequest{Resources: batch, ValidateOnly: true}); err != nil {
			return fmt.Errorf("%w\nCorrect those in the export, or leave them out", err)
		}
	}
	return nil
}
