package postgres

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/setpoint/setpoint/libs/provider"
)

const (
	// databaseTimeout allows for copying a template, and for the checkpoint of a drop.
	databaseTimeout = time.Minute
	followUpTimeout = 5 * time.Second
	// halfDropped is the connection limit with which the server marks a database
	// whose drop was interrupted.
	halfDropped = -2
)

type databaseSpec struct {
	Owner            *string                    `json:"owner" minLength:"1" maxLength:"63" description:"The role that owns it; by default, the provider's login. A change needs approval if the new owner has been granted privileges on it."`
	ConnectionLimit  *int32                     `json:"connectionLimit" default:"-1" minimum:"-1" description:"The most sessions it may have at once; -1 for no limit."`
	AllowConnections *bool                      `json:"allowConnections" default:"true" description:"Whether anyone may connect to it."`
	Encoding         *string                    `json:"encoding" setpoint:"immutable" description:"Its character set, which must suit the server's locale." enum:"UTF8,SQL_ASCII,LATIN1,LATIN2,LATIN3,LATIN4,LATIN5,LATIN6,LATIN7,LATIN8,LATIN9,LATIN10,ISO_8859_5,ISO_8859_6,ISO_8859_7,ISO_8859_8,KOI8R,KOI8U,WIN866,WIN874,WIN1250,WIN1251,WIN1252,WIN1253,WIN1254,WIN1255,WIN1256,WIN1257,WIN1258,EUC_CN,EUC_JP,EUC_JIS_2004,EUC_KR,EUC_TW"`
	LCCollate        *string                    `json:"lcCollate" setpoint:"immutable" minLength:"1" description:"The locale that orders its text; by default, the template's."`
	LCCtype          *string                    `json:"lcCtype" setpoint:"immutable" minLength:"1" description:"The locale that classifies its characters; by default, the template's."`
	Tablespace       *string                    `json:"tablespace" setpoint:"immutable" minLength:"1" maxLength:"63" description:"Where its files are kept; by default, where the template's are."`
	Template         *string                    `json:"template" setpoint:"immutable,nodiff" minLength:"1" maxLength:"63" description:"The database to copy at create; by default template1, or template0 for another encoding or locale."`
	IsTemplate       *bool                      `json:"isTemplate" default:"false" description:"Whether any role with CREATEDB may copy it. A template is never dropped."`
	Settings         map[string]string          `json:"settings" description:"Defaults for sessions in it, as in ALTER DATABASE SET. A removed key is reset; one that was never declared is left alone."`
	SecretSettings   map[string]provider.Secret `json:"secretSettings" description:"Custom settings, such as app.key, whose values come from Secrets and are never shown. Otherwise as settings."`

	RevokePublicOnCreate bool `json:"revokePublicOnCreate" default:"false" setpoint:"nodiff" description:"Takes away PUBLIC's privileges on a new database before anyone can connect to it. To close an existing database, or keep one closed, use a Grant to PUBLIC with no privileges."`
}

type databaseState struct {
	Name             string            `json:"name" description:"The database's name in the server."`
	Owner            string            `json:"owner" description:"The role that owns it."`
	ConnectionLimit  int32             `json:"connectionLimit" description:"The most sessions it may have at once; -1 for no limit."`
	AllowConnections bool              `json:"allowConnections" description:"Whether anyone may connect to it."`
	Encoding         string            `json:"encoding" description:"Its character set."`
	LCCollate        string            `json:"lcCollate" description:"The locale that orders its text."`
	LCCtype          string            `json:"lcCtype" description:"The locale that classifies its characters."`
	Tablespace       string            `json:"tablespace" description:"Where its files are kept."`
	IsTemplate       bool              `json:"isTemplate" description:"Whether any role with CREATEDB may copy it."`
	Settings         map[string]string `json:"settings" description:"The values of the settings that are managed. Others are not shown, since they may hold secrets."`
	stored           storedSettings
	// open says that the provider may connect to it.
	open bool
	// defaultACL says that no privilege on it has ever been granted or revoked.
	defaultACL bool
	// locksOut says that the provider's login is in rds_iam because it has joined the owner.
	locksOut bool
}

type (
	database         = provider.Resource[databaseSpec]
	databaseMutation = provider.Mutation[databaseSpec]
)

func databaseKind() provider.AnyKind[*server] {
	return provider.Kind[*server, databaseSpec, databaseState]{
		APIVersion:  apiVersion,
		Name:        "Database",
		Description: "A database in a Postgres server.",
		Traits: provider.Traits{
			FoundBy:              provider.FoundByName,
			HoldsData:            true,
			Grace:                grace,
			Timeout:              databaseTimeout,
			MaxExternalNameBytes: maxNameBytes,
		},
		ObserveBatch: observeDatabases,
		Create:       createDatabase,
		Update:       updateDatabase,
		Delete:       deleteDatabase,
		List:         listDatabases,
		Diff:         diffDatabase,
		Loss:         databaseLoss,
	}
}

func databases() catalog[databaseState] {
	return catalog[databaseState]{
		noun: "database",
		query: `
			SELECT datname, d.oid, coalesce(description, ''),
			       pg_get_userbyid(datdba), datconnlimit, datallowconn, pg_encoding_to_char(encoding), datcollate, datctype,
			       coalesce((SELECT spcname FROM pg_tablespace WHERE oid = dattablespace), ''), datistemplate,
			       (SELECT setconfig FROM pg_db_role_setting WHERE setdatabase = d.oid AND setrole = 0),
			       datallowconn AND datconnlimit <> -2 AND coalesce(has_database_privilege(d.oid, 'CONNECT'), false),
			       datacl IS NULL, datdba IN (` + joinedIAMRoles + `)
			FROM pg_database d LEFT JOIN pg_shdescription ON objoid = d.oid AND classoid = 'pg_database'::regclass`,
		nameColumn: "datname",
		state: func(d *databaseState) []any {
			return []any{
				&d.Owner, &d.ConnectionLimit, &d.AllowConnections, &d.Encoding, &d.LCCollate, &d.LCCtype,
				&d.Tablespace, &d.IsTemplate, (*[]string)(&d.stored), &d.open, &d.defaultACL, &d.locksOut,
			}
		},
	}
}

// observeDatabases also refuses a new owner that the login may not join. The write would refuse it too, but by then
// a database that is being replaced would already have been dropped.
func observeDatabases(
	ctx context.Context, s *server, batch []*database,
) (func(*database) (provider.Observation[databaseState], error), error) {
	lookup, err := observeBatch(ctx, s, databases(), batch, describeDatabase)
	if err != nil {
		return nil, err
	}
	newOwners := map[*database]string{}
	for _, d := range batch {
		if seen, err := lookup(d); err == nil && differs(d.Spec.Owner, seen.AtProvider.Owner) {
			newOwners[d] = *d.Spec.Owner
		}
	}
	forbidden, err := s.iamOwners(ctx, slices.Collect(maps.Values(newOwners)))
	return func(d *database) (provider.Observation[databaseState], error) {
		seen, err := lookup(d)
		if forbidden[newOwners[d]] {
			seen.Refusal = errIAMOwner(newOwners[d]).Error()
		}
		return seen, err
	}, failedTo("read the members of rds_iam", err)
}

func describeDatabase(d *database, state databaseState) provider.Observation[databaseState] {
	before := declaredBefore(d)
	state.Name = d.ExternalName
	state.Settings = databaseSecrets(d, state.stored).without().managed(d.Spec.Settings, before.Settings, d.Removed)
	seen := provider.Observation[databaseState]{AtProvider: state, PrivateState: rememberDatabase(d, state.stored)}
	if state.locksOut {
		seen.Message = lockedOutMessage(state.Owner)
	}
	if state.ConnectionLimit == halfDropped {
		seen.Availability = provider.Unavailable
		seen.Message = "a DROP DATABASE was interrupted; the server allows nothing but to drop it again"
	}
	return seen
}

func rememberDatabase(d *database, stored storedSettings) []byte {
	settings := stored.remember(d.Spec.Settings, declaredBefore(d).Settings)
	secrets := databaseSecrets(d, stored).remember()
	if len(settings) == 0 && len(secrets.Keys) == 0 && len(d.PrivateState) == 0 {
		return nil
	}
	return encodePrivateState(declarations{Settings: settings, SecretSettings: secrets})
}

func diffDatabase(s *server, d *database, state databaseState, found []provider.Difference) []provider.Difference {
	if state.ConnectionLimit == halfDropped {
		return nil
	}
	found = slices.DeleteFunc(found, func(difference provider.Difference) bool {
		return difference.Path == "lcCollate" && sameLocale(d.Spec.LCCollate, state.LCCollate) ||
			difference.Path == "lcCtype" && sameLocale(d.Spec.LCCtype, state.LCCtype)
	})
	if awaitsRevoke(&d.Spec, state) {
		found = append(found, difference("revokePublicOnCreate", true, false))
	}
	found = s.diffOwner(d.Spec.Owner, d.Removed, state.Owner, found)
	if state.locksOut {
		found = withDifference(found, "owner", state.Owner)
	}
	return append(found, databaseSecrets(d, state.stored).differences()...)
}

// awaitsRevoke reports whether a database is as CREATE DATABASE leaves it under revokePublicOnCreate.
func awaitsRevoke(spec *databaseSpec, state databaseState) bool {
	return spec.RevokePublicOnCreate && state.defaultACL && !state.AllowConnections
}

// sameLocale compares names as the C library does, to which en_US.UTF-8 is en_US.utf8 and POSIX is C.
func sameLocale(declared *string, current string) bool {
	plain := func(locale string) string {
		if locale == "POSIX" {
			return "C"
		}
		language, codeset, found := strings.Cut(locale, ".")
		if !found {
			return locale
		}
		return language + "." + strings.ToLower(strings.ReplaceAll(codeset, "-", ""))
	}
	return declared != nil && plain(*declared) == plain(current)
}

func listDatabases(ctx context.Context, s *server) ([]provider.Observation[databaseState], error) {
	return listShared(ctx, s, databases(), func(_ *session, o *object[databaseState]) (databaseState, bool) {
		state := o.state
		state.Name = o.name
		state.Settings = state.stored.public()
		return state, !o.builtIn() && o.name != "postgres" && !isTemplate(o) && state.ConnectionLimit != halfDropped
	})
}

func isTemplate(o *object[databaseState]) bool {
	return o.state.IsTemplate || o.name == "template0" || o.name == "template1"
}
