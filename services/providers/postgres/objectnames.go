package postgres

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
)

// A Grant's objects are compared by their plain names: orders, or add(integer, integer). A spec may
// also spell them as GRANT takes them. Its text is never part of a statement, so it is taken apart here,
// and the server is asked only what each type is.

// sqlWord turns case folding off. It matches both cases anyway, and folding its ranges would add 10 ms to every start
// of the binary.
const sqlWord = `(?-i:"(?:[^"]|"")+"|[\pL_\x{80}-\x{10FFFF}][\pL\pN_$\x{80}-\x{10FFFF}]*)`

var (
	// dottedName has up to a database, a schema and a name.
	dottedName = regexp.MustCompile(`^\s*(?:(?:(` + sqlWord + `)\s*\.\s*)?(` + sqlWord + `)\s*\.\s*)?(` + sqlWord + `)\s*$`)
	// signature is a name, and what is in the brackets that follow it.
	signature = regexp.MustCompile(`(?s)^((?:"(?:[^"]|"")*"|[^("])*)\((.*)\)\s*$`)
	// argument runs up to a comma that is in no quotes or brackets.
	argument     = regexp.MustCompile(`(?:"(?:[^"]|"")*"|\([^()]*\)|[^,])+`)
	argumentMode = regexp.MustCompile(`(?i)^(?:(` + sqlWord + `)\s+)??(in\s+out|inout|in|out|variadic)\s+`)
	argumentName = regexp.MustCompile(`^` + sqlWord + `\s+([^\s(\[.%].*)$`)
	// longType starts the types whose first word is no argument's name, though more words follow.
	longType   = regexp.MustCompile(`(?i)^(double\s+precision|(character|char|nchar|national|bit|time|timestamp|interval)\s|\S+\s+array\b)`)
	columnType = regexp.MustCompile(`(?i)^(.+)\.\s*(` + sqlWord + `)\s*%\s*type$`)
)

// unquoted returns the name that a word of SQL stands for.
func unquoted(word string) string {
	if inner, quoted := strings.CutPrefix(word, `"`); quoted {
		return strings.ReplaceAll(strings.TrimSuffix(inner, `"`), `""`, `"`)
	}
	return strings.Map(lowerASCII, word)
}

// nameIn returns the name in a text as SQL reads it, or "" if that is no name in the access's schema.
func (a *access) nameIn(text string) string {
	match := dottedName.FindStringSubmatch(text)
	if match == nil || match[1] != "" && unquoted(match[1]) != a.database || match[2] != "" && unquoted(match[2]) != a.schema {
		return ""
	}
	return unquoted(match[3])
}

// splitFunction returns the name in a function's spelling, and the types of its input arguments as they are spelled.
func splitFunction(text string) (name string, types []string, hasArguments bool) {
	match := signature.FindStringSubmatch(text)
	if match == nil {
		return text, nil, false
	}
	for _, spelled := range argument.FindAllString(strings.TrimSpace(match[2]), -1) {
		spelled = strings.TrimSpace(spelled)
		if mode := argumentMode.FindStringSubmatch(spelled); mode != nil && strings.EqualFold(mode[2], "out") {
			continue
		} else if mode != nil {
			spelled = spelled[len(mode[0]):]
		}
		if named := argumentName.FindStringSubmatch(spelled); named != nil && !longType.MatchString(spelled) {
			spelled = named[1]
		}
		types = append(types, spelled)
	}
	return match[1], types, true
}

// typeReference is a type as it is spelled for the functions of a schema.
type typeReference struct{ schema, text string }

// readTypes asks for the types in those of an access's functions that no function has as its plain name.
func (read *acls) readTypes(ctx context.Context, conn *session, a *access) error {
	if a.objectType != onFunction || len(a.Objects) == 0 || read.containers[a.schema] == 0 {
		return nil
	}
	names := read.namesIn(a)
	for _, text := range a.Objects {
		if _, exists := slices.BinarySearch(names, text); exists {
			continue
		}
		_, types, _ := splitFunction(text)
		for _, spelled := range types {
			key := typeReference{a.schema, spelled}
			if _, asked := read.types[key]; asked {
				continue
			}
			name, err := conn.typeName(ctx, key)
			if err != nil {
				return err
			}
			read.types[key] = name
		}
	}
	return nil
}

// typeName returns the plain name of a type, or "" if there is no such type.
func (s *session) typeName(ctx context.Context, t typeReference) (name string, _ error) {
	query, arguments := `SELECT to_regtype($1)::oid`, []any{t.text}
	if column := columnType.FindStringSubmatch(t.text); column != nil {
		query = `SELECT (SELECT atttypid FROM pg_attribute WHERE attrelid = to_regclass($1) AND attname = $2::text::name)`
		arguments = []any{column[1], unquoted(column[2])}
	}
	// The search path ends with the rollback that this error causes.
	errRead := errors.New("the type has been read")
	var oid *uint32
	ask := func() error {
		if _, err := s.Exec(ctx, "SET LOCAL search_path = pg_catalog, "+identifier(t.schema)+", public, pg_temp"); err != nil {
			return err
		}
		if err := s.QueryRow(ctx, query, arguments...).Scan(&oid); err != nil {
			return err
		}
		return errRead
	}
	within := s.attempt
	if s.PgConn().TxStatus() == 'I' {
		within = s.transact
	}
	const noSuchSchema = "3F000"
	switch err := within(ctx, ask); {
	case !errors.Is(err, errRead) && !isPartialRefusal(err) && !hasCode(err, noSuchSchema):
		return "", asRefusal(err)
	case oid == nil:
		return "", nil
	}
	err := s.QueryRow(ctx, `SELECT format_type($1, NULL)`, *oid).Scan(&name)
	return name, asRefusal(err)
}

// namesIn returns the sorted names of the objects of an access's type in its schema.
func (read *acls) namesIn(a *access) []string {
	return sorted(namesOf(read.securables[aclKey{false, a.objectType, read.containers[a.schema]}]))
}

// canonicalNames returns the objects of a scope by their plain names. One that stands for no object stays as it is.
func (read *acls) canonicalNames(a *access, objects []string) []string {
	if len(objects) == 0 {
		return objects
	}
	existing, plain := read.namesIn(a), slices.Clone(objects)
	for i, text := range objects {
		if _, exists := slices.BinarySearch(existing, text); exists {
			continue
		}
		means := read.nameMatcher(a, text)
		// What it has meant so far comes first. Otherwise an added overload would cost a function its
		// privileges, and one that a migration drops and makes again would count as newly listed.
		remembered := slices.DeleteFunc(slices.Clone(a.record.Objects), func(name string) bool { return name == text || !means(name) })
		found := slices.DeleteFunc(slices.Clone(existing), func(name string) bool { return !means(name) })
		switch {
		case len(found) == 1:
			plain[i] = found[0]
		case len(remembered) == 1:
			plain[i] = remembered[0]
		}
	}
	return sorted(plain)
}

// nameMatcher returns a test of whether a spelling stands for a plain name.
func (read *acls) nameMatcher(a *access, text string) func(plain string) bool {
	if a.objectType != onFunction {
		// Case is kept in a bare name, so a dropped "Orders" is never taken for orders.
		name := a.nameIn(text)
		return func(plain string) bool { return plain == name && strings.ContainsAny(text, `".`) }
	}
	spelled, types, hasArguments := splitFunction(text)
	for i := range types {
		if types[i] = read.types[typeReference{a.schema, types[i]}]; types[i] == "" {
			return func(string) bool { return false }
		}
	}
	stems := []string{a.nameIn(spelled) + "(", spelled + "("}
	return func(plain string) bool {
		return slices.ContainsFunc(stems, func(stem string) bool {
			rest, named := strings.CutPrefix(plain, stem)
			return named && (!hasArguments || rest == strings.Join(types, ", ")+")")
		})
	}
}
