package httpserver

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"unicode"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/control"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/transport/plainjson"
)

const (
	allOfKind   = "/v1/{kind}"
	inNamespace = "/v1/namespaces/{namespace}/{kind}"

	mergePatchType = "application/merge-patch+json"
	jsonPatchType  = "application/json-patch+json"
)

// route is a method and a path.
type route struct {
	method, path string
	// id is the operationId in the OpenAPI document.
	id string
	binding
	// watch, if it is set, serves the requests with ?watch=true.
	watch *binding
}

// binding says how an HTTP request becomes the request of an operation, and what is sent of the response.
type binding struct {
	op  control.Operation
	rpc protoreflect.MethodDescriptor
	// variables and query have the field that each variable of the path and each parameter sets, such as "ref.name".
	variables, query map[string]string
	body             bodyUse
	// complete, if it is set, finishes the request.
	complete func(request proto.Message, variables map[string]string) error
	// unwrap, if it is set, is the only field of the response that is sent.
	unwrap protoreflect.FieldDescriptor
}

type bodyUse int

const (
	noBody bodyUse = iota
	bodyIsRequest
	bodyIsPatch
)

// newRoutes returns a route for each method of the API, and the routes that address resources by their path.
func newRoutes(operations []control.Operation) ([]route, error) {
	var routes []route
	calls := map[string]binding{}
	methods := apiv1.File_setpoint_api_v1_service_proto.Services().ByName("ResourceService").Methods()
	for i := range methods.Len() {
		name := string(methods.Get(i).Name())
		j := slices.IndexFunc(operations, func(op control.Operation) bool { return op.Name == name })
		if j < 0 {
			return nil, fmt.Errorf("the API's method %s has no operation", name)
		}
		calls[name] = binding{op: operations[j], rpc: methods.Get(i), body: bodyIsRequest}
		routes = append(routes, route{method: http.MethodPost, path: callPath(name), id: name, binding: calls[name]})
	}

	selectors := map[string]string{"labelSelector": "selector.labels", "fieldSelector": "selector.fields"}
	list, watch := calls["List"].at("selector", selectors), calls["Watch"].at("selector", selectors)
	watchOne := calls["Watch"].at("selector", nil)
	watchOne.complete = selectName
	get := calls["Get"].at("ref", map[string]string{"uid": "ref.uid"})
	get.unwrap = get.rpc.Output().Fields().ByName("resource")
	remove := calls["Delete"].at("resources.ref",
		map[string]string{"uid": "resources.ref.uid", "resourceVersion": "resources.resourceVersion"})
	patch := calls["Patch"].at("ref", map[string]string{"uid": "ref.uid"})
	patch.body = bodyIsPatch
	delete(patch.query, "patch")
	delete(patch.query, "type")

	for path, scope := range map[string]string{allOfKind: "", inNamespace: "Namespaced"} {
		one := path + "/{name}"
		routes = append(routes,
			route{method: http.MethodGet, path: path, id: "List" + scope + "Resources", binding: list, watch: &watch},
			route{method: http.MethodGet, path: one, id: "Get" + scope + "Resource", binding: get, watch: &watchOne},
			route{method: http.MethodPatch, path: one, id: "Patch" + scope + "Resource", binding: patch},
			route{method: http.MethodDelete, path: one, id: "Delete" + scope + "Resource", binding: remove})
	}
	return routes, nil
}

// callPath returns the path of a method, such as /v1/list-events for ListEvents.
func callPath(method string) string {
	var words strings.Builder
	for i, letter := range method {
		if i > 0 && unicode.IsUpper(letter) && unicode.IsLower(rune(method[i-1])) {
			words.WriteByte('-')
		}
		words.WriteRune(unicode.ToLower(letter))
	}
	return "/v1/" + words.String()
}

// at returns a binding whose path fills the ResourceRef or the Selector in the field target. Its query parameters are
// the given ones, and the request's other fields that are not lists.
func (b binding) at(target string, parameters map[string]string) binding {
	b.body, b.variables, b.query = noBody, map[string]string{}, map[string]string{}
	for _, variable := range []string{"namespace", "kind", "name"} {
		if path := target + "." + variable; fieldAt(b.rpc.Input(), path) != nil {
			b.variables[variable] = path
		}
	}
	var add func(prefix string, message protoreflect.MessageDescriptor)
	add = func(prefix string, message protoreflect.MessageDescriptor) {
		for field := range plainjson.Fields(message) {
			switch path := prefix + field.JSONName(); {
			case path == target || field.Cardinality() == protoreflect.Repeated:
			case field.Message() == nil || field.Message().ParentFile().Package() != message.ParentFile().Package():
				b.query[path] = path
			case prefix == "":
				add(path+".", field.Message())
			}
		}
	}
	add("", b.rpc.Input())
	maps.Copy(b.query, parameters)
	return b
}

// fieldAt returns the field at a path of JSON names, or nil.
func fieldAt(message protoreflect.MessageDescriptor, path string) protoreflect.FieldDescriptor {
	name, rest, nested := strings.Cut(path, ".")
	field := message.Fields().ByJSONName(name)
	if nested && field != nil {
		return fieldAt(field.Message(), rest)
	}
	return field
}

// selectName narrows a watch to the resource that a get of the same path returns.
func selectName(request proto.Message, variables map[string]string) error {
	name := variables["name"]
	if strings.ContainsAny(name, ",=!() ") {
		return fault.New(fault.Invalid, "%q is not the name of a resource", name)
	}
	selector := request.(*apiv1.WatchRequest).GetSelector()
	selector.Namespace = cmp.Or(selector.GetNamespace(), manifest.DefaultNamespace)
	selector.Fields = "metadata.name=" + name
	return nil
}
