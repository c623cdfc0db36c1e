package postgres

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/setpoint/setpoint/libs/provider"
)

// listAccesses returns accesses that together describe what has been granted on the objects in some databases or
// schemas, given by oid. It leaves out the privileges of owners and of the provider's login, PUBLIC's defaults, and
// the objects of extensions.
func listAccesses(
	ctx context.Context, conn *session, containers map[uint32]string, sources ...aclSource,
) ([]*access, error) {
	all, err := roleOIDs().all(ctx, conn)
	if err != nil {
		return nil, err
	}
	roles := map[uint32]string{publicOID: public}
	for _, role := range all {
		switch {
		case role.name == public:
			roles[publicOID] = "public"
		case checkNotOwnLogin(conn, role.name) == nil:
			roles[role.oid] = role.name
		}
	}
	// Objects on which a role holds the same privileges share one access.
	type group struct {
		identity        string
		held, grantable privileges
	}
	groups := map[group]*access{}
	var accesses []*access
	for _, source := range sources {
		found, err := source.read(ctx, conn, slices.Collect(maps.Keys(containers)), nil)
		if err != nil {
			return nil, err
		}
		for _, o := range found {
			for _, role := range slices.Sorted(maps.Keys(o.holdings)) {
				h := o.holdings[role]
				if roles[role] == "" || o.inExtension || h.held == o.builtIn(role) {
					continue
				}
				a := accessTo(o, h, roles[role], conn.database, containers[o.container])
				key := group{a.identity(), h.held, h.grantable}
				if groups[key] == nil {
					groups[key] = a
					accesses = append(accesses, a)
				}
				if a.usesScope() {
					groups[key].Objects = append(groups[key].Objects, o.name)
				}
			}
		}
	}
	return accesses, nil
}

func accessTo(o *securable, h holding, role, database, container string) *access {
	a := &access{
		role: role, database: database, schema: container, objectType: o.objectType,
		defaults: o.defaults, privileges: h.held.names(),
	}
	if a.isOnDatabase() {
		a.database = container
		a.schema = ""
	}
	if a.defaults {
		a.creator = o.owner
	}
	// withGrantOption is left out if the role may pass on only some of its privileges.
	if h.grantable == 0 || h.grantable == h.held {
		a.withGrantOption = new(h.grantable != 0)
	}
	return a
}

// listAccessesInside runs listAccesses on the schemas of every database, except for system schemas.
func listAccessesInside(ctx context.Context, s *server, sources ...aclSource) ([]*access, error) {
	return listInside(ctx, s, func(ctx context.Context, conn *session, _ string) ([]*access, error) {
		all, err := schemas().all(ctx, conn)
		if err != nil {
			return nil, err
		}
		containers := map[uint32]string{0: ""}
		for _, o := range all {
			if !isSystemSchema(o.name) {
				containers[o.oid] = o.name
			}
		}
		return listAccesses(ctx, conn, containers, sources...)
	})
}

// listedAccesses converts accesses to the result of List. Privileges have no name, so each gets a descriptive one.
func listedAccesses[State any](accesses []*access, show func(*access) State) []provider.Observation[State] {
	resources := make([]provider.Observation[State], len(accesses))
	for i, a := range accesses {
		words := []string{a.role, a.database, a.schema, a.creator, a.objectType}
		if len(a.Objects) > 0 {
			words = append(words, a.Objects[0])
		}
		resources[i] = provider.Observation[State]{
			Exists:       true,
			ExternalName: strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == "" }), "-"),
			Identity:     a.identity(),
			Parts:        (&accessState{access: a, desiredAccess: desiredAccess{scope: a.scope}}).parts(),
			AtProvider:   show(a),
		}
	}
	return resources
}
