package state_test

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	reflectionv1 "google.golang.org/grpc/reflection/grpc_reflection_v1"
	grpcstatus "google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/emptypb"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

const (
	editor  = apiv1.Role_ROLE_EDITOR
	planner = apiv1.Role_ROLE_PLANNER
	viewer  = apiv1.Role_ROLE_VIEWER
	denied  = "PERMISSION_DENIED"
)

// issueToken returns the secret of a new token.
func (p *controlPlane) issueToken(token *apiv1.Token) string {
	p.t.Helper()
	response, err := p.api.CreateToken(p.ctx, &apiv1.CreateTokenRequest{Token: token})
	check(p.t, err)
	return response.GetSecret()
}

// withToken returns a copy of p whose API client presents a token.
func (p *controlPlane) withToken(secret string) *controlPlane {
	other := *p
	other.api = apiv1.NewResourceServiceClient(p.dial(secret))
	return &other
}

// as returns a copy of p whose API client has a new token, with a role in the namespace "ours".
func (p *controlPlane) as(role apiv1.Role, rights ...apiv1.Right) *controlPlane {
	p.t.Helper()
	return p.withToken(p.issueToken(&apiv1.Token{Role: role, Namespaces: []string{"ours"}, Rights: rights}))
}

// servedMethods returns the full names of all methods, as the server itself lists them.
func (p *controlPlane) servedMethods() (methods []string) {
	stream, err := reflectionv1.NewServerReflectionClient(p.dial(adminToken)).ServerReflectionInfo(p.ctx)
	check(p.t, err)
	check(p.t, stream.Send(&reflectionv1.ServerReflectionRequest{
		MessageRequest: &reflectionv1.ServerReflectionRequest_ListServices{},
	}))
	listed, err := stream.Recv()
	check(p.t, err)
	check(p.t, stream.CloseSend())
	for _, service := range listed.GetListServicesResponse().GetService() {
		found, err := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(service.GetName()))
		check(p.t, err)
		all := found.(protoreflect.ServiceDescriptor).Methods()
		for i := range all.Len() {
			methods = append(methods, "/"+service.GetName()+"/"+string(all.Get(i).Name()))
		}
	}
	return methods
}

// rule says which roles are authorised to make a request about a namespace.
type rule struct {
	request proto.Message
	// own lists the roles that may make it in their own namespace, and other those that may in another.
	own, other string
}

const (
	everyone = "admin editor planner viewer revealer node"
	readers  = "admin editor planner viewer"
	// anyone is for the calls that need no token.
	anyone = everyone + " worker notifier nobody"
)

// rulesFor returns the rules that docs/reference/access.md promises. A method may have several.
func rulesFor(namespace string) map[string][]rule {
	ref := &apiv1.ResourceRef{Kind: "widget", Namespace: namespace, Name: "a"}
	hidden := &apiv1.ResourceRef{Kind: "secret", Namespace: namespace, Name: "login"}
	pod := &apiv1.ResourceRef{Kind: "pod", Namespace: namespace, Name: "absent"}
	refs := []*apiv1.ResourceRef{ref}
	selector := &apiv1.Selector{Kind: "widget", Namespace: namespace}
	resources := []*apiv1.Resource{inNamespace(namespace, widget("a", "{}"))}
	missing := []*apiv1.Deletion{{Ref: &apiv1.ResourceRef{Kind: "widget", Namespace: namespace, Name: "absent"}}}
	scope, all := wholeNamespace(namespace), everything()
	newSecret := []*apiv1.Resource{inNamespace(namespace, secret("new", nil))}
	anyInNamespace := &apiv1.ResourceRef{Namespace: namespace}
	read := func(m proto.Message) rule { return rule{m, readers, "admin"} }
	plan := func(m proto.Message) rule { return rule{m, "admin editor planner", "admin"} }
	edit := func(m proto.Message) rule { return rule{m, "admin editor", "admin"} }
	only := func(roles string, m proto.Message) rule { return rule{m, roles, roles} }
	none := &emptypb.Empty{}
	// The node token's node is named "ours", like the other tokens' namespace.
	return map[string][]rule{
		"Apply": {
			edit(&apiv1.ApplyRequest{Resources: resources}),
			plan(&apiv1.ApplyRequest{Resources: resources, ValidateOnly: true}),
		},
		"Plan":           {plan(&apiv1.PlanRequest{Apply: &apiv1.ApplyRequest{Resources: newSecret}})},
		"Discover":       {plan(&apiv1.DiscoverRequest{Kind: "widget", Namespace: namespace, ProviderConfig: "absent"})},
		"ConvertRecords": {edit(&apiv1.ConvertRecordsRequest{Kind: "widget", Namespace: namespace})},
		"ExportRecords":  {edit(&apiv1.ExportRecordsRequest{Resources: refs})},
		"Get": {
			read(&apiv1.GetRequest{Ref: ref}), {&apiv1.GetRequest{Ref: hidden}, readers + " revealer", "admin"},
			{&apiv1.GetRequest{Ref: hidden, Reveal: true}, "admin editor revealer", "admin"},
			{&apiv1.GetRequest{Ref: pod}, readers + " node", "admin node"},
		},
		"List":  {read(&apiv1.ListRequest{Selector: selector}), only(readers+" node", &apiv1.ListRequest{})},
		"Watch": {read(&apiv1.WatchRequest{Selector: selector}), only(readers+" node", &apiv1.WatchRequest{})},
		"Delete": {
			edit(&apiv1.DeleteRequest{Resources: missing}),
			plan(&apiv1.DeleteRequest{Resources: missing, ValidateOnly: true}),
		},
		"CancelDelete": {edit(&apiv1.CancelDeleteRequest{Resources: refs})},
		"Patch": {
			edit(&apiv1.PatchRequest{Ref: ref, Patch: "{}"}),
			plan(&apiv1.PatchRequest{Ref: ref, Patch: "{}", ValidateOnly: true}),
		},
		"UpdateStatus": {
			edit(&apiv1.UpdateStatusRequest{Ref: ref, Status: "{}"}),
			only("admin node", &apiv1.UpdateStatusRequest{Ref: pod, Status: "{}"}),
		},
		"ReadLog":        {edit(&apiv1.ReadLogRequest{Ref: pod})},
		"Reconcile":      {edit(&apiv1.ReconcileRequest{Ref: hidden})},
		"RotatePassword": {edit(&apiv1.RotatePasswordRequest{Ref: ref})},
		"Resolve": {
			edit(&apiv1.ResolveRequest{Ref: ref, Resolution: &apiv1.ResolveRequest_Create{Create: true}}),
			only("admin", &apiv1.ResolveRequest{
				Ref: ref, Resolution: &apiv1.ResolveRequest_ExternalName{ExternalName: "theirs"},
			}),
		},
		"ListDependants": {only(readers, &apiv1.ListDependantsRequest{})},
		"ListPatched":    {only(readers, &apiv1.ListPatchedRequest{})},
		"ListApprovals":  {read(&apiv1.ListApprovalsRequest{Selector: selector}), only(readers, none)},
		"Approve": {
			edit(&apiv1.ApproveRequest{Resources: []*apiv1.Approval{{Ref: ref, Id: "step"}}}),
			plan(&apiv1.ApproveRequest{Resources: []*apiv1.Approval{{Ref: ref, Id: "step"}}, ValidateOnly: true}),
		},
		"Pause":       {edit(&apiv1.PauseRequest{Resources: refs})},
		"Resume":      {edit(&apiv1.ResumeRequest{Resources: refs})},
		"Freeze":      {edit(&apiv1.FreezeRequest{Scope: scope}), only("admin", &apiv1.FreezeRequest{Scope: all})},
		"Unfreeze":    {edit(&apiv1.UnfreezeRequest{Scope: scope}), only("admin", &apiv1.UnfreezeRequest{Scope: all})},
		"ListFreezes": {only(readers+" node", none)},
		"ListHistory": {read(&apiv1.ListHistoryRequest{Ref: ref})},
		"Rollback":    {edit(&apiv1.RollbackRequest{Ref: ref}), plan(&apiv1.RollbackRequest{Ref: ref, ValidateOnly: true})},
		"Move": {
			edit(&apiv1.MoveRequest{Ref: ref}), plan(&apiv1.MoveRequest{Ref: ref, ValidateOnly: true}),
			only("admin", &apiv1.MoveRequest{Ref: ref, Namespace: "third", ValidateOnly: true}),
		},
		"ListRelations":  {read(&apiv1.ListRelationsRequest{Ref: ref})},
		"ListEvents":     {read(&apiv1.ListEventsRequest{Ref: ref}), read(&apiv1.ListEventsRequest{Ref: anyInNamespace})},
		"ListAudit":      {read(&apiv1.ListAuditRequest{Ref: ref}), read(&apiv1.ListAuditRequest{Ref: anyInNamespace})},
		"ListActions":    {read(&apiv1.ListActionsRequest{Ref: ref})},
		"GetSummary":     {read(&apiv1.GetSummaryRequest{Namespace: namespace}), only(readers, none)},
		"GetStatus":      {only(readers, none)},
		"ListKinds":      {only(everyone, none)},
		"GetCaller":      {only(everyone, none)},
		"CreateSession":  {only(readers, none)},
		"ListIssuers":    {only(anyone, none)},
		"BeginSignIn":    {only(anyone, none)},
		"FinishSignIn":   {only(anyone, none)},
		"EndSession":     {only(anyone, none)},
		"CreateToken":    {only("admin", none)},
		"ListTokens":     {only("admin", none)},
		"ReinstateToken": {only("admin", none)},
		"RevokeToken":    {only("admin", none)},

		"RenewNode":  {{&workerv1.RenewNodeRequest{Name: namespace}, "admin node", "admin"}},
		"AttendNode": {{&workerv1.AttendNodeRequest{Name: namespace}, "admin node", "admin"}},

		"Heartbeat": {only("worker", none)}, "Claim": {only("worker", none)}, "Mark": {only("worker", none)},
		"Report": {only("worker", none)}, "ReadSlice": {only("worker", none)}, "Wake": {only("worker", none)},
		"ReadHinted": {only("worker", none)}, "Spend": {only("worker", none)}, "Attend": {only("worker", none)},

		"LeaseNotifiers": {only("notifier", none)}, "ReadChanges": {only("notifier", none)},
		"LoadCheckpoint": {only("notifier", none)}, "SaveCheckpoint": {only("notifier", none)},
		"ReadStates": {only("notifier", none)}, "ReadWebhook": {only("notifier", none)},
		"ReportDelivery": {only("notifier", none)},

		"ServerReflectionInfo": {only(everyone+" worker notifier", none)},
	}
}

// transport calls a method, given by its full name, with a token.
type transport func(secret, method string, request proto.Message) error

func TestEveryCallHasARuleForEveryRoleOverGRPC(t *testing.T) {
	p := newControlPlane(t)
	conns := map[string]*grpc.ClientConn{}
	// Any method can be called as a stream, since unary calls are the same on the wire.
	call := func(secret, method string, request proto.Message) error {
		if conns[secret] == nil {
			conns[secret] = p.dial(secret)
		}
		ctx, cancel := context.WithCancel(p.ctx)
		defer cancel()
		stream, err := conns[secret].NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, method)
		check(t, err)
		_ = stream.SendMsg(request) // RecvMsg returns any refusal.
		return stream.RecvMsg(&emptypb.Empty{})
	}
	p.walkRoles(call, slices.DeleteFunc(p.servedMethods(), func(method string) bool {
		return strings.HasPrefix(method, "/grpc.health.")
	}))
	check(t, call("", healthv1.Health_Check_FullMethodName, &emptypb.Empty{}))
}

func TestEveryCallHasARuleForEveryRoleOverHTTP(t *testing.T) {
	p := newControlPlane(t)
	client := p.overHTTP()
	call := func(secret, method string, request proto.Message) error {
		return client.withToken(secret).call(path.Base(method), request)
	}
	p.walkRoles(call, slices.DeleteFunc(p.servedMethods(), func(method string) bool {
		return path.Dir(method) != "/"+apiv1.ResourceService_ServiceDesc.ServiceName
	}))
}

// walkRoles calls each method with each role, and without a valid token.
func (p *controlPlane) walkRoles(call transport, methods []string) {
	t := p.t
	secrets := map[string]string{}
	for value, name := range apiv1.Role_name {
		token := &apiv1.Token{Role: apiv1.Role(value)}
		switch token.GetRole() {
		case apiv1.Role_ROLE_UNSPECIFIED:
			continue
		case apiv1.Role_ROLE_NODE:
			token.Node = "ours"
		case apiv1.Role_ROLE_REVEALER:
			token.Namespaces, token.Secrets = []string{"ours"}, []string{"login"}
		case editor, planner, viewer:
			token.Namespaces = []string{"ours"}
		default:
		}
		secrets[strings.ToLower(strings.TrimPrefix(name, "ROLE_"))] = p.issueToken(token)
	}
	for _, namespace := range []string{"ours", "theirs"} {
		login := secret("login", map[string]string{"password": "hidden"})
		p.apply(inNamespace(namespace, widget("a", "{}")), inNamespace(namespace, login))
		// An editor may not change an admin's freeze, so the admin goes last, and lifts it again.
		for _, role := range slices.Backward(slices.Sorted(maps.Keys(secrets))) {
			for _, method := range methods {
				rules := rulesFor(namespace)[path.Base(method)]
				if len(rules) == 0 {
					t.Fatalf("%s has no rule here", method)
				}
				for i, r := range rules {
					allowed := r.other
					if namespace == "ours" {
						allowed = r.own
					}
					err := call(secrets[role], method, r.request)
					code := grpcstatus.Code(err)
					wantDenied := !slices.Contains(strings.Fields(allowed), role)
					if wantDenied != (code == codes.PermissionDenied) || code == codes.Unauthenticated || code == codes.Internal {
						t.Errorf("%s, rule %d, as %s in %s: %v; it is open to: %s", method, i+1, role, namespace, err, allowed)
					}
				}
			}
		}
	}
	for _, method := range methods {
		for _, secret := range []string{"", "unknown-token", "setpoint_" + strings.Repeat("0", 64)} {
			err := call(secret, method, &emptypb.Empty{})
			if rulesFor("")[path.Base(method)][0].own != anyone {
				refused(t, err, "UNAUTHENTICATED")
			} else if grpcstatus.Code(err) == codes.Unauthenticated {
				t.Errorf("%s needs a token: %v", method, err)
			}
		}
	}
	refused(t, call(workerToken, apiv1.ResourceService_List_FullMethodName, &emptypb.Empty{}), denied, "worker")
}

func TestRevokedOrExpiredTokenIsRefusedOnEveryReplica(t *testing.T) {
	p := newControlPlane(t)
	other := p.replica()
	watchWith := func(secret string) apiv1.ResourceService_WatchClient {
		stream, err := other.withToken(secret).api.Watch(p.ctx, &apiv1.WatchRequest{})
		check(t, err)
		_, err = stream.Recv()
		check(t, err)
		return stream
	}
	end := func(stream apiv1.ResourceService_WatchClient) (err error) {
		for err == nil {
			_, err = stream.Recv()
		}
		return err
	}
	alice := p.issueToken(&apiv1.Token{Name: "alice", Role: viewer, Namespaces: []string{"*"}})
	watch := watchWith(alice)
	brief, err := p.api.CreateToken(p.ctx, &apiv1.CreateTokenRequest{
		Token: &apiv1.Token{Role: apiv1.Role_ROLE_ADMIN}, Ttl: durationpb.New(time.Second),
	})
	check(t, err)

	_, err = p.api.RevokeToken(p.ctx, &apiv1.RevokeTokenRequest{Name: "alice"})
	check(t, err)
	_, err = other.withToken(alice).api.List(p.ctx, &apiv1.ListRequest{})
	refused(t, err, "UNAUTHENTICATED", "alice", "revoked")
	refused(t, end(watch), "UNAUTHENTICATED", "revoked")
	// RevokeToken waits for longer than the brief token lasts, so that has expired by now.
	_, err = other.withToken(brief.GetSecret()).api.List(p.ctx, &apiv1.ListRequest{})
	refused(t, err, "UNAUTHENTICATED", "expired")

	_, err = p.api.CreateToken(p.ctx, &apiv1.CreateTokenRequest{
		Token: &apiv1.Token{Name: "alice", Role: apiv1.Role_ROLE_ADMIN},
	})
	equal(t, "the code for a name that was used", grpcstatus.Code(err), codes.AlreadyExists)
	for _, table := range []string{"tokens", "audit", "requests"} {
		var stored string
		check(t, p.database().QueryRow(p.ctx, `SELECT coalesce(string_agg(t::text, ''), '') FROM `+table+` t`).Scan(&stored))
		if strings.Contains(stored, alice) || strings.Contains(stored, fmt.Sprintf("%x", alice)) {
			t.Errorf("the table %s holds a token's secret", table)
		}
	}
}

func TestInvalidTokenRequestIsRefused(t *testing.T) {
	p := newControlPlane(t)
	ours := []string{"ours"}
	for word, token := range map[string]*apiv1.Token{
		"needs a role":         {},
		"takes no namespaces":  {Role: apiv1.Role_ROLE_ADMIN, Namespaces: ours},
		"needs its namespaces": {Role: editor},
		"takes no names":       {Role: viewer, Namespaces: ours, Secrets: []string{"login"}},
		"takes no rights":      {Role: viewer, Namespaces: ours, Rights: []apiv1.Right{apiv1.Right_RIGHT_ADOPT}},
		"needs its node":       {Role: apiv1.Role_ROLE_NODE},
		"widgit":               {Role: editor, Namespaces: ours, Kinds: []string{"widgit"}},
		`namespace ""`:         {Role: editor, Namespaces: []string{""}},
		"--admin-token":        {Name: "admin", Role: viewer, Namespaces: ours},
		"lower-case":           {Name: "a\nb", Role: viewer, Namespaces: ours},
	} {
		_, err := p.api.CreateToken(p.ctx, &apiv1.CreateTokenRequest{Token: token})
		refused(t, err, "INVALID", word)
	}
}

func TestEveryChangeAndRevealIsAudited(t *testing.T) {
	p := newControlPlane(t)
	alice := p.withToken(p.issueToken(&apiv1.Token{Name: "alice", Role: editor, Namespaces: []string{"ours"}}))
	login := alice.put(inNamespace("ours", secret("login", map[string]string{"password": "hidden"})))
	alice.patch(login, `{"metadata":{"labels":{"team":"a"}}}`)
	equal(t, "the value", alice.get(login).GetStringData()["password"], "hidden")
	mentions(t, p.events(login)[0].GetMessage(), "revealed to alice")
	dryRun := []*apiv1.Resource{inNamespace("ours", secret("dry-run", nil))}
	_, err := alice.api.Apply(p.ctx, &apiv1.ApplyRequest{Resources: dryRun, ValidateOnly: true})
	check(t, err)
	alice.delete(login)
	_, err = alice.api.Freeze(p.ctx, &apiv1.FreezeRequest{Scope: wholeNamespace("ours")})
	check(t, err)
	p.put(inNamespace("theirs", secret("other", nil)))

	log := func(reader *controlPlane, request *apiv1.ListAuditRequest) (lines []string) {
		response, err := reader.api.ListAudit(p.ctx, request)
		check(t, err)
		for _, e := range response.GetEntries() {
			resource := e.GetResource().GetKind() + "/" + e.GetResource().GetName()
			lines = append(lines, strings.Join([]string{e.GetActor(), e.GetMethod(), e.GetAction(), resource}, " "))
		}
		return lines
	}
	hers := []string{
		"alice Apply created secret/login", "alice Patch changed secret/login", "alice Get revealed secret/login",
		"alice Delete deleting secret/login", "alice Delete deleted secret/login", "alice Freeze frozen @freeze/",
	}
	const registered = "admin Apply created provider.setpoint.dev/toys"
	equal(t, "what alice did", log(p, &apiv1.ListAuditRequest{Actor: "alice"}), hers)
	equal(t, "what alice is shown", log(alice, &apiv1.ListAuditRequest{}), append([]string{registered}, hers...))
	equal(t, "what the admin did", log(p, &apiv1.ListAuditRequest{Actor: "admin"}),
		[]string{registered, "admin CreateToken created @token/alice", "admin Apply created secret/other"})
}
