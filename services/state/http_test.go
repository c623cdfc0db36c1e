package state_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/setpoint/setpoint/internal/testkit/oidctest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

const widgets = "/v1/namespaces/default/widgets"

// widgetJSON returns the manifest of a widget.
func widgetJSON(name, forProvider string) string {
	return fmt.Sprintf(`{"apiVersion":"toys.example/v1","kind":"Widget","metadata":{"name":%q},"spec":{"forProvider":%s}}`,
		name, forProvider)
}

func TestOpenAPIDocumentIsValid(t *testing.T) {
	p := newControlPlane(t)
	check(t, p.overHTTP().document.Validate(p.ctx))
}

func TestResourceIsAppliedReadPatchedAndDeletedOverHTTP(t *testing.T) {
	p := newControlPlane(t)
	c := p.overHTTP()
	const size = "spec.forProvider.size"
	applied := c.expect(200, "POST /v1/apply", `{"resources":[`+widgetJSON("a", `{"size":9007199254740993}`)+`]}`)
	equal(t, "the outcome", applied.Get("results.0.outcome").Str, "OUTCOME_CREATED")
	mentions(t, p.get(widget("a", "{}")).GetSpec(), `"size":9007199254740993`)
	first := c.expect(200, "GET "+widgets+"/a", "")
	equal(t, "the size", first.Get(size).Raw, "9007199254740993")
	again := c.expect(200, "POST /v1/apply", `{"resources":[`+first.Raw+`]}`)
	equal(t, "the outcome of applying what was read", again.Get("results.0.outcome").Str, "OUTCOME_UNCHANGED")

	patched := c.expect(200, "PATCH "+widgets+"/a", `{"spec":{"forProvider":{"size":9007199254740995}}}`)
	equal(t, "the patched size", patched.Get("result.resource."+size).Raw, "9007199254740995")
	c.expect(200, "PATCH /v1/widget/a", `[{"op":"replace","path":"/spec/forProvider/size","value":3}]`,
		"Content-Type", "application/json-patch+json")
	c.expect(200, "POST /v1/patch", `{"ref":{"kind":"widget","name":"a"},"patch":{"spec":{"forProvider":{"size":4}}}}`)
	history := c.expect(200, "POST /v1/list-history", `{"ref":{"kind":"widget","name":"a"}}`)
	equal(t, "the sizes", history.Get("generations.#."+size).Raw, "[9007199254740993,9007199254740995,3,4]")
	equal(t, "a change", history.Get("generations.1.changes.0.before").Raw, "9007199254740993")

	stale := c.expect(409, "DELETE "+widgets+"/a?resourceVersion="+first.Get("metadata.resourceVersion").Str, "")
	equal(t, "the reason", stale.Get("error.reason").Str, "CONFLICT")
	c.expect(200, "DELETE "+widgets+"/a?validateOnly=true", "")
	equal(t, "deleting after a dry run", c.expect(200, "GET "+widgets+"/a", "").Get("metadata.deletionTimestamp").Str, "")
	equal(t, "the outcome", c.expect(200, "DELETE "+widgets+"/a", "").Get("results.0.outcome").Str, "OUTCOME_DELETED")
	c.expect(404, "GET "+widgets+"/a", "")

	invalid := c.expect(400, "POST /v1/apply",
		`{"resources":[`+widgetJSON("b", "{}")+","+widgetJSON("c", `{"szie":1}`)+`]}`)
	overGRPC := p.tryApply(widget("b", "{}"), widget("c", `{"szie":1}`))
	fields := refused(t, overGRPC, invalid.Get("error.reason").Str, invalid.Get("error.message").Str)
	equal(t, "the fields", []string{invalid.Get("error.violations.0.field").Str}, fields)
}

func TestSecretIsPlannedAndRevealedOnlyOnRequestOverHTTP(t *testing.T) {
	c := newControlPlane(t).overHTTP()
	const login = `{"apiVersion":"v1","kind":"Secret","metadata":{"name":"login"},"data":{"password":"aGlkZGVu"}}`
	plan := c.expect(200, "POST /v1/plan", `{"resources":[`+login+`],"save":true}`)
	equal(t, "the planned outcome", plan.Get("steps.0.outcome").Str, "OUTCOME_CREATED")
	c.expect(404, "GET /v1/secrets/login", "")
	c.expect(200, "POST /v1/apply", `{"savedPlan":`+plan.Get("savedPlan").Raw+`}`)
	equal(t, "the values", c.expect(200, "GET /v1/secrets/login", "").Get("[stringData,data]").Raw, "[]")
	equal(t, "the value", c.expect(200, "GET /v1/secrets/login?reveal=true", "").Get("stringData.password").Str, "hidden")
}

func TestRequestIDMakesARetrySafeAcrossTransports(t *testing.T) {
	p := newControlPlane(t)
	c := p.overHTTP()
	request := `{"requestId":"one","resources":[` + widgetJSON("a", `{"size":1}`) + `]}`
	first := c.expect(200, "POST /v1/apply", request)
	p.patch(widget("a", "{}"), `{"spec":{"forProvider":{"size":2}}}`)
	equal(t, "the repeat", c.expect(200, "POST /v1/apply", request).Raw, first.Raw)
	repeat, err := p.api.Apply(p.ctx,
		&apiv1.ApplyRequest{RequestId: "one", Resources: []*apiv1.Resource{widget("a", `{"size":1}`)}})
	check(t, err)
	equal(t, "the outcome over gRPC", repeat.GetResults()[0].GetOutcome(), apiv1.Outcome_OUTCOME_CREATED)
	mentions(t, p.get(widget("a", "{}")).GetSpec(), `"size":2`)

	// The answer to a retry is final, even if the first attempt arrives later and could now succeed.
	c.expect(404, "DELETE "+widgets+"/b?requestId=two", "", "Setpoint-Retry", "true")
	p.apply(widget("b", "{}"))
	c.expect(404, "DELETE "+widgets+"/b?requestId=two", "")
}

func TestListIsFilteredAndPagedOverHTTP(t *testing.T) {
	p := newControlPlane(t)
	c := p.overHTTP()
	p.apply(widget("a", "{}"), labelled(widget("b", "{}"), map[string]string{"env": "prod"}),
		inNamespace("ours", widget("c", "{}")))
	names := func(target string) string { return c.expect(200, "GET "+target, "").Get("items.#.metadata.name").Raw }
	for target, want := range map[string]string{
		widgets: `["a","b"]`, "/v1/widgets": `["a","b","c"]`, "/v1/namespaces/empty/widgets": `[]`,
		"/v1/namespaces/ours/managed": `["c"]`, "/v1/providers": `["toys"]`,
		widgets + "?labelSelector=env%3Dprod": `["b"]`, widgets + "?fieldSelector=metadata.name!%3Db": `["a"]`,
		widgets + "?nameContains=B&watch=false": `["b"]`, widgets + "?health=HEALTH_FAILING": `[]`,
	} {
		equal(t, target, names(target), want)
	}
	page := c.expect(200, "GET /v1/widgets?pageSize=2&count=true", "")
	equal(t, "the total", page.Get("matches.total").Raw, "3")
	equal(t, "the second page", names("/v1/widgets?pageToken="+page.Get("nextPageToken").Str), `["c"]`)
	equal(t, "a cluster-scoped kind", c.expect(200, "GET /v1/provider/toys", "").Get("kind").Str, "Provider")
}

func TestWatchOverHTTPMissesNothingAfterAListAndEndsWithItsToken(t *testing.T) {
	p := newControlPlane(t)
	admin := p.overHTTP()
	c := admin.withToken(p.issueToken(&apiv1.Token{Name: "alice", Role: viewer, Namespaces: []string{"default"}}))
	cursor := c.expect(200, "GET "+widgets, "").Get("cursor").Str
	p.apply(widget("a", "{}"))
	all := c.open("GET "+widgets+"?watch=true&cursor="+cursor, "")
	one := c.open("GET "+widgets+"/b?watch=true&cursor="+cursor, "")
	equal(t, "the first line's changes", all.next().Get("changes").Raw, "[]")
	until := func(stream answer, path string) (line gjson.Result) {
		for !line.Get(path).Exists() {
			line = stream.next()
		}
		return line
	}
	const name = "changes.0.resource.metadata.name"
	missed := until(all, name)
	equal(t, "the change before the watch", missed.Get(name).Str, "a")
	p.apply(widget("b", "{}"))
	resumed := c.open("POST /v1/watch", `{"selector":{"kind":"widget"},"cursor":`+missed.Get("cursor").Raw+`}`)
	for _, stream := range []answer{all, one, resumed} {
		equal(t, "the next change", until(stream, name).Get(name).Str, "b")
	}

	admin.expect(200, "POST /v1/revoke-token", `{"name":"alice"}`)
	for _, stream := range []answer{all, one, resumed} {
		mentions(t, until(stream, "error").Raw, "UNAUTHENTICATED", "revoked")
		_, err := stream.body.ReadByte()
		equal(t, "the stream has ended", errors.Is(err, io.EOF), true)
	}
}

func TestPersonSignsInWatchesAndLosesAccessOverHTTP(t *testing.T) {
	p := newControlPlane(t)
	issuer, nobody := p.withIssuer(), p.overHTTP().withToken("")
	issuer.SignInAs(oidctest.Person("ann", "shop"))
	begun := nobody.expect(200, "POST /v1/begin-sign-in",
		`{"identityProvider":"company","redirectUri":"http://127.0.0.1/callback"}`)
	code := issuer.Authorize(begun.Get("url").Str).Query().Get("code")
	finished := nobody.expect(200, "POST /v1/finish-sign-in", `{"attempt":`+begun.Get("attempt").Raw+`,"code":"`+code+`"}`)
	ann := nobody.withToken(finished.Get("secret").Str)
	equal(t, "her groups", ann.expect(200, "POST /v1/get-caller", "").Get("claims.groups").Raw, `["shop"]`)

	ann.expect(403, "GET /v1/namespaces/theirs/widgets", "")
	watch := ann.open("GET /v1/namespaces/ours/widgets?watch=true", "")
	line := watch.next()
	equal(t, "the first line's changes", line.Get("changes").Raw, "[]")
	p.overHTTP().expect(200, "DELETE /v1/rolebindings/shop", "")
	for !line.Get("error").Exists() {
		line = watch.next()
	}
	ann.expect(403, "GET /v1/namespaces/ours/widgets", "")
}

func TestHTTPRequestToTheGRPCPortIsToldWhereToGo(t *testing.T) {
	p := newControlPlane(t)
	request, err := http.NewRequestWithContext(p.ctx, http.MethodGet, "http://"+p.address+widgets, nil)
	check(t, err)
	response, err := http.DefaultClient.Do(request)
	check(t, err)
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	check(t, err)
	mentions(t, string(text), "gRPC", "HTTP API is on port "+strconv.Itoa(p.config.HTTP.Addr().(*net.TCPAddr).Port))
}
