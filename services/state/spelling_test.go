package state_test

import (
	"fmt"
	"strings"
	"testing"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

const (
	cloudOwn, cloudCluster, cloudNamespaced = "cloud.example/v1", "x.cloud.example/v1beta2", "x.m.cloud.example/v1beta1"

	linkSchema = `{"type":["array","object"],"$ref":"#/$defs/link","items":{"$ref":"#/$defs/link"}}`

	cloudSchema = `{"type":"object","additionalProperties":false,"properties":{
		"name":{"type":"string"}, "size":{"type":"integer"}, "netId":{"type":"string"}, "route":{"type":"string"},
		"netIds":{"type":"array","items":{"type":"string"}}, "link":` + linkSchema + `,
		"tags":{"type":"object","additionalProperties":{"type":"string"}},
		"token":{"type":"string","x-setpoint-masked":true},
		"password":{"type":"string","x-setpoint-sensitive":true},
		"passwords":{"type":"array","items":{"type":"string","x-setpoint-sensitive":true}},
		"options":{"type":"object","additionalProperties":{"type":"string","x-setpoint-sensitive":true}}},
		"$defs":{"link":{"additionalProperties":false,"properties":{"netId":{"type":"string"},"speed":{"type":"integer"}}}}}`
)

// withCloud registers kinds that are also written as Crossplane's are. A Net is found by its name. A Server has its
// name in a field, which Crossplane's spelling has as the external name. For a Store it is the other way round.
func (p *controlPlane) withCloud() *controlPlane {
	p.t.Helper()
	refersToNet := func(field, prefix string, stems ...string) *providerv1.ReferenceField {
		return &providerv1.ReferenceField{
			Field: field, Anywhere: field == "netId", Stems: stems, Prefix: prefix,
			Kind: "net.x.cloud.example", Path: "status.atProvider.id",
		}
	}
	kind := func(name string, foundBy providerv1.FoundBy, field *providerv1.NameField) *providerv1.Kind {
		return &providerv1.Kind{
			ApiVersion: cloudOwn, Kind: "Cloud" + name, ForProviderSchema: cloudSchema, Config: cloudOwn,
			Traits: &providerv1.Traits{FoundBy: foundBy},
			Spellings: &providerv1.Spellings{
				Names: []*providerv1.OtherName{
					{ApiVersion: cloudCluster, Kind: name}, {ApiVersion: cloudNamespaced, Kind: name, PrefersClusterConfig: true},
				},
				References: []*providerv1.ReferenceField{
					refersToNet("netId", "", "netId"), refersToNet("netIds", "", "netId", "netIds"),
					refersToNet("route", "via/", "route"),
				},
				Renamed:    map[string]string{"capacity": "size"},
				Generators: map[string]string{"autoGeneratePassword": "password"},
				NameField:  field,
			},
		}
	}
	synced := p.register("cloud", &providerv1.DescribeResponse{
		Kinds: []*providerv1.Kind{
			kind("Net", providerv1.FoundBy_FOUND_BY_NAME, nil),
			kind("Widget", providerv1.FoundBy_FOUND_BY_NAME, nil),
			kind("Secret", providerv1.FoundBy_FOUND_BY_NAME, nil),
			kind("Server", providerv1.FoundBy_FOUND_BY_NOTHING, &providerv1.NameField{Field: "name", IdPattern: "^id-"}),
			kind("Store", providerv1.FoundBy_FOUND_BY_NAME,
				&providerv1.NameField{Field: "identifier", OnlyInCrossplane: true, IdPattern: "^id-"}),
		},
		Configs: []*providerv1.Config{{
			ApiVersion: cloudOwn, Optional: true,
			Schema: `{"type":"object","properties":{"host":{"type":"string"},"secret":{"x-setpoint-sensitive":true}}}`,
			Spellings: &providerv1.Spellings{Names: []*providerv1.OtherName{
				{ApiVersion: cloudNamespaced, Kind: "ProviderConfig"},
				{ApiVersion: cloudNamespaced, Kind: "ClusterProviderConfig", ClusterScoped: true},
			}},
		}},
	})
	equal(p.t, "the registration's problem", synced.Message, "")
	return p
}

// cloud returns a manifest in the cluster-scoped spelling. The fields, and any other fields of the spec, are members of
// JSON objects.
func cloud(kind, name, fields string, others ...string) *apiv1.Resource {
	r := toy(kind, name, "{"+strings.Join(append(others, `"forProvider":{`+fields+"}"), ",")+"}")
	r.ApiVersion = cloudCluster
	return r
}

func spelledAs(apiVersion, kind string, r *apiv1.Resource) *apiv1.Resource {
	r.ApiVersion, r.Kind = apiVersion, kind
	return r
}

func externallyNamed(name string, r *apiv1.Resource) *apiv1.Resource {
	r.Metadata.Annotations = map[string]string{"crossplane.io/external-name": name}
	return r
}

func canonical(t *testing.T, text string) string {
	t.Helper()
	text, err := jsondoc.CanonicalObject(text)
	check(t, err)
	return text
}

// peek returns what a pass over r would be told now.
func (p *controlPlane) peek(r *apiv1.Resource) *workerv1.Managed {
	p.t.Helper()
	c := p.forceClaim(p.get(r))
	p.report(c, &workerv1.Outcome{Progress: progress(c, c.GetManaged().GetLedger())})
	return c.GetManaged()
}

func TestCrossplaneFieldsAreTranslatedAndShownAsWritten(t *testing.T) {
	p := newControlPlane(t).withCloud()
	p.makeReady(labelled(cloud("Net", "a", ""), map[string]string{"x.example/tier": "web", "zone": "a"}))
	p.makeReady(labelled(spelledAs(cloudOwn, "CloudNet", cloud("", "b", "")), map[string]string{"x.example/tier": "web"}))
	p.apply(secret("s", map[string]string{"one": "1", "two": "2"}))
	const web = `{"matchLabels":{"x.example/tier":"web"}}`
	for i, c := range []struct{ fields, others, sent, ignored string }{
		{fields: `"netIdRef":{"name":"a","policy":{"resolution":"Required"}}`, sent: `"netId":"id-a"`},
		{fields: `"netIdRefs":[{"name":"b"},{"name":"a"}]`, sent: `"netIds":["id-b","id-a"]`},
		{fields: `"netIdRefs":[]`},
		{fields: `"netIdSelector":{"matchLabels":{"zone":"a"}}`, sent: `"netId":"id-a"`},
		{fields: `"routeRef":{"name":"a"}`, sent: `"route":"via/id-a"`},
		{fields: `"link":{"netIdRef":{"name":"a"}}`, sent: `"link":{"netId":"id-a"}`},
		{fields: `"link":[{"speed":1},{"netIdRef":{"name":"b"}}]`, sent: `"link":[{"speed":1},{"netId":"id-b"}]`},
		{fields: `"netIdRef":{"name":"b"},"netIdSelector":` + web, sent: `"netId":"id-b"`},
		{fields: `"netId":"given","netIdRef":{"name":"gone"}`, sent: `"netId":"given"`},
		{fields: `"netId":"old","netIdRef":{"name":"a","policy":{"resolve":"Always"}}`, sent: `"netId":"id-a"`},
		{fields: `"netId":{"$from":"net/a","path":"status.atProvider.id"}`, sent: `"netId":"id-a"`},
		{fields: `"capacity":3`, sent: `"size":3`},
		{fields: `"passwordSecretRef":{"name":"s","key":"one"},"autoGeneratePassword":false`, sent: `"password":"1"`},
		{
			fields: `"passwordsSecretRef":[{"name":"s","key":"two","namespace":"default"}],"optionsSecretRef":{"name":"s"}`,
			sent:   `"options":{"one":"1","two":"2"},"passwords":["2"]`,
		},
		{
			fields:  `"tags":{"a":"1"},"link":[{"speed":1}]`,
			others:  `"ignoreFields":["route"],"initProvider":{"size":2,"tags":{"b.c":"2"},"link":{"netIdRef":{"name":"a"}}}`,
			sent:    `"link":[{"netId":"id-a","speed":1}],"size":2,"tags":{"a":"1","b.c":"2"}`,
			ignored: `route link[*].netId size tags["b.c"]`,
		},
		{
			fields: `"size":1,"tags":{"a":"1"},"link":[{"speed":1}],"netId":"given","route":"r"`,
			others: `"initProvider":{"size":2,"tags":{"a":"2"},"link":[{"speed":2}],"netIdRef":{"name":"gone"},` +
				`"route":{"$from":"net/gone","path":"metadata.name"}}`,
			sent: `"link":[{"speed":1}],"netId":"given","route":"r","size":1,"tags":{"a":"1"}`,
		},
	} {
		t.Run(c.fields, func(t *testing.T) {
			p := p.in(t)
			r := cloud("Widget", fmt.Sprint("w", i), c.fields, strings.Fields(c.others)...)
			shown := p.put(r)
			equal(t, "the name", shown.GetApiVersion()+" "+shown.GetKind(), cloudCluster+" Widget")
			equal(t, "the shown spec", shown.GetSpec(), canonical(t, r.GetSpec()))
			m := p.peek(r)
			equal(t, "what it waits for", m.GetWaiting()+m.GetProblem(), "")
			equal(t, "forProvider", m.GetForProvider(), "{"+c.sent+"}")
			equal(t, "the ignored fields", strings.Join(m.GetPolicy().GetIgnored(), " "), c.ignored)

			equal(t, "a second apply", p.apply(r).GetOutcome(), unchanged)
			equal(t, "an apply of the export", p.apply(p.get(r)).GetOutcome(), unchanged)
			p.patch(r, `{"metadata":{"labels":{"patched":"true"}}}`)
			equal(t, "the generation", p.get(r).GetMetadata().GetGeneration(), int64(1))
		})
	}
}

func TestFieldThatLeavesInitProviderIsNotReset(t *testing.T) {
	p := newControlPlane(t).withCloud()
	p.makeReady(cloud("Net", "n", `"route":"r","tags":{"a":"1"}`, `"initProvider":{"size":2,"tags":{"b":"2"}}`))
	m := p.peek(p.put(cloud("Net", "n", `"tags":{"a":"1"}`)))
	equal(t, "the fields to reset", m.GetRemoved(), []string{"route"})
}

func TestOverriddenFieldOfInitProviderIsKeptUnlessItIsACredential(t *testing.T) {
	p := newControlPlane(t).withCloud()
	r := p.put(cloud("Net", "n",
		`"size":1,"token":"t","route":"r","passwordSecretRef":{"name":"s","key":"k"},"optionsSecretRef":{"name":"s"}`,
		`"initProvider":{"size":2,"token":"hidden","route":"db://u:hidden@h","password":"hidden","options":{"a":"hidden"}}`))
	mentions(t, r.GetSpec(), `"initProvider":{"size":2}`)
	p.patch(r, `{"spec":{"forProvider":{"size":null}}}`)
	m := p.peek(r)
	mentions(t, m.GetForProvider(), `"size":2`)
	equal(t, "the ignored fields", m.GetPolicy().GetIgnored(), []string{"size"})
}

func TestCrossplaneFieldsThatAreRefused(t *testing.T) {
	p := newControlPlane(t).withCloud()
	for spec, problem := range map[string]string{
		`"forProvider":{"sizeRef":{"name":"a"}}`:                                        "sizeRef: unknown field",
		`"forProvider":{"netIdRef":{"nme":"a"}}`:                                        "did you mean name?",
		`"forProvider":{"netIdRef":{"name":"?all"}}`:                                    "netIdRef.name",
		`"forProvider":{"netIdRefs":{"name":"a"}}`:                                      "must be a list",
		`"forProvider":{"netIdRef":{"name":"a","policy":{"resolution":"Optional"}}}`:    "cannot be Optional",
		`"forProvider":{"netIdSelector":{"policy":{"resolve":"Always"}}}`:               "cannot be Always",
		`"forProvider":{"netIdSelector":{"matchLabels":{"a":"b,all"}}}`:                 "matchLabels.a",
		`"forProvider":{"netId":{"$from":"net/?all","path":"metadata.name"}}`:           "KIND/NAME",
		`"forProvider":{"netIdRef":{"name":"a"},"netId":{"$join":["a"]}}`:               "keep one",
		`"forProvider":{"passwordSecretRef":{"name":"s"}}`:                              "key: is required",
		`"forProvider":{"netIdSecretRef":{"name":"s","key":"k"}}`:                       "is not a sensitive field",
		`"forProvider":{"password":{"$from":"secret/s","key":"k","namespace":"other"}}`: "another namespace",
		`"forProvider":{"autoGeneratePassword":true}`:                                   "needs passwordSecretRef",
		`"forProvider":{"size":1,"capacity":2}`:                                         "former name",
		`"initProvider":{"sise":1}`:                                                     "initProvider.sise",
		`"initProvider":{"password":"plain"}`:                                           "must come from a Secret",
		`"forProvider":{"link":[{},{}]},"initProvider":{"link":[{"speed":1}]}`:          "several blocks",
		`"providerConfigRef":{"name":"a","kind":"Other"}`:                               "ClusterProviderConfig",
		`"$written":{"kind":"Net"}`:                                                     "Setpoint alone",
	} {
		refused(t, p.tryApply(spelledAs(cloudCluster, "Widget", toy("", "w", "{"+spec+"}"))), "INVALID", problem)
	}
	refused(t, p.tryApply(widget("w", `{"sizeSecretRef":{"name":"s","key":"k"}}`)), "INVALID", "unknown field")
	refused(t, p.tryApply(spelledAs("x.cloud.example/v9", "Net", cloud("", "a", ""))), "INVALID", cloudCluster)
	refused(t, p.tryPatch(p.put(cloud("Net", "a", "")), `{"spec":{"$written":{"kind":"Store"}}}`), "INVALID", "alone")
}

func TestNamesOfAKindShareOneResource(t *testing.T) {
	p := newControlPlane(t).withCloud()
	own := spelledAs(cloudOwn, "CloudNet", cloud("", "a", ""))
	stream, err := p.api.Watch(p.ctx, &apiv1.WatchRequest{Cursor: p.head(), Selector: &apiv1.Selector{Kind: "nets"}})
	check(t, err)
	first := p.put(cloud("Net", "a", `"token":"hidden"`, `"initProvider":{"size":1}`))
	equal(t, "the redacted spec", first.GetSpec(), `{"forProvider":{"token":"[redacted]"},"initProvider":{"size":1}}`)
	for watched := false; !watched; {
		response, err := stream.Recv()
		check(t, err)
		if watched = len(response.GetChanges()) > 0; watched {
			equal(t, "what a watch sees", response.GetChanges()[0].GetResource(), first)
		}
	}
	equal(t, "the name by which it is read", p.get(own).GetKind(), "Net")
	refused(t, p.tryApply(own, cloud("Net", "a", "")), "INVALID", "given twice")

	again := p.put(own)
	equal(t, "the resource", uid(again)+again.GetKind()+again.GetSpec(), uid(first)+`CloudNet{"forProvider":{}}`)
	rolled, err := p.api.Rollback(p.ctx, &apiv1.RollbackRequest{Ref: manifest.Ref(own)})
	check(t, err)
	equal(t, "after a rollback", rolled.GetResult().GetResource().GetSpec(), first.GetSpec())
	history, err := p.api.ListHistory(p.ctx, &apiv1.ListHistoryRequest{Ref: manifest.Ref(own)})
	check(t, err)
	equal(t, "the first generation", history.GetGenerations()[0].GetSpec(), first.GetSpec())
	if text := history.String(); strings.Contains(text, "hidden") || strings.Contains(text, "$written") {
		t.Errorf("the history shows what is stored: %s", text)
	}
}

func TestOtherNamesTakeNoShortNameThatIsInUse(t *testing.T) {
	p := newControlPlane(t).withCloud()
	kindOf := func(word string) string {
		listed, err := p.api.ListKinds(p.ctx, &apiv1.ListKindsRequest{Kind: word})
		check(t, err)
		return listed.GetKinds()[0].GetKind()
	}
	equal(t, "without resources", kindOf("widget"), "Widget")
	p.apply(cloud("Widget", "a", ""), cloud("Secret", "a", ""))
	equal(t, "with only the other kind's", kindOf("widgets"), "CloudWidget")
	equal(t, "secret", kindOf("secret"), "Secret")
	p.apply(widget("a", "{}"))
	equal(t, "with both", kindOf("widget"), "Widget")
	equal(t, "with a part of the group", kindOf("widget.x"), "CloudWidget")
}

func TestPatchesAndMovesKeepTheWrittenFields(t *testing.T) {
	p := newControlPlane(t).withCloud()
	net := p.makeReady(cloud("Net", "a", ""))
	p.makeReady(cloud("Net", "b", ""))
	file := cloud("Widget", "w", `"netIdRefs":[{"name":"b"},{"name":"a"}]`)
	p.apply(file)
	p.patch(file, `{"spec":{"forProvider":{"netIdRef":{"name":"a"}}}}`)
	equal(t, "an apply after the patch", p.apply(file).GetOutcome(), unchanged)
	refused(t, p.tryDelete(net), "IN_USE", "w")

	_, err := p.api.Move(p.ctx, &apiv1.MoveRequest{Ref: manifest.Ref(net), Name: "c"})
	check(t, err)
	equal(t, "after the move", p.get(file).GetSpec(),
		`{"forProvider":{"netIdRef":{"name":"c"},"netIdRefs":[{"name":"b"},{"name":"c"}]}}`)
	p.apply(cloud("Widget", "w", `"netId":"given"`))
	equal(t, "after a value has replaced the patched Ref", p.peek(file).GetForProvider(), `{"netId":"given"}`)
}

func TestRefTakesThePlaceOfALateValue(t *testing.T) {
	p := newControlPlane(t).withCloud()
	p.makeReady(cloud("Net", "a", ""))
	for name, edit := range map[string]func(*apiv1.Resource){
		"patched": func(r *apiv1.Resource) { p.patch(r, `{"spec":{"forProvider":{"netIdRef":{"name":"a"}}}}`) },
		"exported": func(r *apiv1.Resource) {
			r.Spec = strings.Replace(r.GetSpec(), `"netId"`, `"netIdRef":{"name":"a"},"netId"`, 1)
			p.apply(r)
		},
	} {
		r := p.put(cloud("Widget", name, ""))
		c := p.claim(r)
		outcome := converged(c)
		outcome.LateInit = `{"netId":"late"}`
		p.mark(c, outcome.GetProgress().GetLedger())
		p.report(c, outcome)
		mentions(t, p.get(r).GetSpec(), `"netId":"late"`)

		edit(p.get(r))
		equal(t, "the spec", p.get(r).GetSpec(), `{"forProvider":{"netIdRef":{"name":"a"}}}`)
		equal(t, "forProvider", p.peek(r).GetForProvider(), `{"netId":"id-a"}`)
	}
}

// create runs a pass in which the target gives a resource the id "id-NAME".
func (p *controlPlane) create(r *apiv1.Resource) *workerv1.Managed {
	p.t.Helper()
	c := p.claim(p.put(r))
	outcome := converged(c)
	if c.GetManaged().GetExternalName() == "" {
		outcome.Progress.Ledger.ExternalName = "id-" + c.GetManaged().GetName()
		outcome.Progress.Ledger.Identity = outcome.GetProgress().GetLedger().GetExternalName()
	}
	equal(p.t, "verdict", p.mark(c, outcome.GetProgress().GetLedger()).GetVerdict(), accepted)
	p.report(c, outcome)
	return c.GetManaged()
}

func TestExternalNameMeansWhatItDoesInCrossplane(t *testing.T) {
	p := newControlPlane(t).withCloud()
	for _, c := range []struct {
		r                       *apiv1.Resource
		sent, external, shownAs string
		adopts                  bool
	}{
		{r: cloud("Server", "plain", ""), sent: `{"name":"plain"}`, shownAs: "plain"},
		{r: externallyNamed("Prod", cloud("Server", "named", "")), sent: `{"name":"Prod"}`, shownAs: "Prod", adopts: true},
		{
			r:    externallyNamed("id-7", cloud("Server", "by-id", "")),
			sent: `{}`, external: "id-7", shownAs: "id-7", adopts: true,
		},
		{r: spelledAs(cloudOwn, "CloudServer", cloud("", "own", "")), sent: `{}`, shownAs: "id-own"},
		{r: cloud("Store", "new", `"identifier":"orders"`), sent: `{}`, external: "orders", shownAs: "id-new"},
		{
			r:    externallyNamed("id-old", cloud("Store", "old", `"identifier":"sales"`)),
			sent: `{}`, external: "sales", shownAs: "id-old", adopts: true,
		},
	} {
		t.Run(c.r.GetMetadata().GetName(), func(t *testing.T) {
			p := p.in(t)
			m := p.create(c.r)
			equal(t, "the pass", fmt.Sprint(m.GetForProvider(), m.GetExternalName(), m.GetAdopt()),
				fmt.Sprint(c.sent, c.external, c.adopts))
			shown := p.get(c.r)
			equal(t, "the spec", shown.GetSpec(), canonical(t, c.r.GetSpec()))
			equal(t, "the external name", shown.GetMetadata().GetAnnotations()[manifest.ExternalName], c.shownAs)
			for _, domain := range []string{"setpoint.dev", "crossplane.io"} {
				from := fmt.Sprintf(`"route":{"$from":"%s/%s","path":"metadata.annotations[\"%s/external-name\"]"}`,
					manifest.Ref(c.r).GetKind(), c.r.GetMetadata().GetName(), domain)
				user := p.put(cloud("Net", "user-"+c.r.GetMetadata().GetName(), from))
				equal(t, "a reference to it", p.peek(user).GetForProvider(), `{"route":"`+c.shownAs+`"}`)
			}
			equal(t, "a second apply", p.apply(c.r).GetOutcome(), unchanged)
			equal(t, "an apply of the export", p.apply(p.get(c.r)).GetOutcome(), unchanged)
			p.patch(c.r, `{"metadata":{"labels":{"patched":"true"}}}`)
			equal(t, "the generation", p.get(c.r).GetMetadata().GetGeneration(), int64(1))
		})
	}
	refused(t, p.tryApply(externallyNamed("other", cloud("Server", "plain", ""))), "INVALID", `bound to "plain"`)
	refused(t, p.tryApply(cloud("Store", "new", `"identifier":"other"`)), "INVALID", `bound to "orders"`)
	refused(t, p.tryApply(externallyNamed("id-9", cloud("Store", "lost", ""))), "INVALID", "forProvider.identifier")

	_, err := p.api.Move(p.ctx, &apiv1.MoveRequest{Ref: manifest.Ref(cloud("Server", "plain", "")), Name: "moved"})
	check(t, err)
	equal(t, "the renamed file", p.apply(cloud("Server", "moved", "")).GetOutcome(), unchanged)
	p.create(spelledAs(cloudOwn, "CloudServer", cloud("", "respelled", `"name":"Legacy"`)))
	equal(t, "under another name", p.peek(p.put(cloud("Server", "respelled", ""))).GetForProvider(), `{"name":"Legacy"}`)
}

func TestReferenceFindsAFieldAsWrittenAndAsStored(t *testing.T) {
	p := newControlPlane(t).withCloud()
	p.create(cloud("Store", "s", `"identifier":"orders"`, `"initProvider":{"route":"first"}`))
	for path, want := range map[string]string{
		"spec.forProvider.identifier": `{"route":"orders"}`, "spec.initProvider.route": `{"route":"first"}`,
		"spec.forProvider.route": `{"route":"first"}`, `spec[\"$written\"].identifier`: "{}",
	} {
		user := p.put(cloud("Net", "user", `"route":{"$from":"store/s","path":"`+path+`"}`))
		equal(t, path, p.peek(user).GetForProvider(), want)
	}
}

func TestNameInForProviderStaysThereWhateverTheIDLooksLike(t *testing.T) {
	p := newControlPlane(t).withCloud()
	for name, id := range map[string]string{"same": "same", "compound": "cluster:compound"} {
		r := cloud("Server", name, `"name":"`+name+`"`)
		c := p.claim(p.put(r))
		outcome := converged(c)
		outcome.Progress.Ledger.ExternalName, outcome.Progress.Ledger.Identity = id, id
		p.mark(c, outcome.GetProgress().GetLedger())
		p.report(c, outcome)

		equal(t, "an apply of the export", p.apply(p.get(r)).GetOutcome(), unchanged)
		p.patch(r, `{"metadata":{"labels":{"patched":"true"}}}`)
		equal(t, "the spec", p.get(r).GetSpec(), r.GetSpec())
	}
}

func TestReferenceToAKindThatIsNamedLikeABuiltInOne(t *testing.T) {
	p := newControlPlane(t)
	description := toys()
	for i, name := range []string{"Namespace", "ConfigMap"} {
		description.Kinds[i].ApiVersion, description.Kinds[i].Kind = "cluster.example/v1", name
	}
	description.Kinds = description.GetKinds()[:2]
	equal(t, "the registration's problem", p.register("cluster", description).Message, "")
	p = p.withCloud()
	for _, name := range []string{"Namespace", "ConfigMap"} {
		p.makeReady(spelledAs("cluster.example/v1", name, widget("a", "{}")))
		user := cloud("Net", "n", `"netId":{"$from":"`+name+`/a","path":"status.atProvider.id"}`)
		equal(t, "forProvider", p.peek(p.put(user)).GetForProvider(), `{"netId":"id-a"}`)
	}
}
