package postgres

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
)

// A Grant's objects are compared by their canonical names, such as orders or add(integer, integer). A spec may also
// spell them in any way that GRANT accepts. The spec's text never becomes part of a statement, so it is parsed
// here, and the server is asked only to resolve each type.

// sqlWord turns case folding off. It matches both cases anyway, and folding its ranges would add 10 ms to every start
// of the binary.
const sqlWord = `(?-i:"(?:[^"]|"")+"|[\pL_\x{80}-\x{10FFFF}][\pL\pN_$\x{80}-\x{10FFFF}]*)`

var (
	// dottedName matches a name that may be qualified by a schema and a database.
	dottedName = regexp.MustCompile(
		`^\s*(?:(?:(` + sqlWord + `)\s*\.\s*)?(` + sqlWord + `)\s*\.\s*)?(` + sqlWord + `)\s*$`)
	// signature matches a function's name and the argument list in parentheses.
	signature = regexp.MustCompile(`(?s)^((?:"(?:[^"]|"")*"|[^("])*)\((.*)\)\s*$`)
	// argument matches up to the next comma outside quotes and parentheses.
	argument     = regexp.MustCompile(`(?:"(?:[^"]|"")*"|\([^()]*\)|[^,])+`)
	argumentMode = regexp.MustCompile(`(?i)^(?:(` + sqlWord + `)\s+)??(in\s+out|inout|in|out|variadic)\s+`)
	argumentName = regexp.MustCompile(`^` + sqlWord + `\s+([^\s(\[.%].*)$`)
	// longType matches types of several words, whose first word could be mistaken for an argument's name.
	longType = regexp.MustCompile(
		`(?i)^(double\s+precision|(character|char|nchar|national|bit|time|timestamp|interval)\s|\S+\s+array\b)`)
	columnType = regexp.MustCompile(`(?i)^(.+)\.\s*(` + sqlWord + `)\s*%\s*type$`)
)

// unquoted returns the name that a word of SQL stands for.
func unquoted(word string) string {
	if inner, quoted := strings.CutPrefix(word, `"`); quoted {
		return strings.ReplaceAll(strings.TrimSuffix(inner, `"`), `""`, `"`)
	}
	return strings.Map(lowerASCII, word)
}

// nameIn parses text as an SQL name. It returns "" if that is not a name in the access's schema.
func (a *access) nameIn(text string) string {
	match := dottedName.FindStringSubmatch(text)
	if match == nil || match[1] != "" && unquoted(match[1]) != a.database ||
		match[2] != "" && unquoted(match[2]) != a.schema {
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

// typeReference is a type as a spec spells it, with the schema in which it is resolved.
type typeReference struct{ schema, text string }

// readTypes resolves the argument types of those listed functions that are not spelled by their canonical names.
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

// typeName returns the canonical name of a type, or "" if there is no such type.
func (s *session) typeName(ctx context.Context, t typeReference) (name string, _ error) {
	query := `SELECT to_regtype($1)::oid`
	arguments := []any{t.text}
	if column := columnType.FindStringSubmatch(t.text); column != nil {
		query = `SELECT (SELECT atttypid FROM pg_attribute WHERE attrelid = to_regclass($1) AND attname = $2::text::name)`
		arguments = []any{column[1], unquoted(column[2])}
	}
	// Returning this error causes a rollback, which restores the search path.
	errRead := errors.New("the type has been read")
	var oid *uint32
	ask := func() error {
		setPath := "SET LOCAL search_path = pg_catalog, " + identifier(t.schema) + ", public, pg_temp"
		if _, err := s.Exec(ctx, setPath); err != nil {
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

// canonicalNames resolves the listed objects to their canonical names. A name that matches no object is left as it
// is.
func (read *acls) canonicalNames(a *access, objects []string) []string {
	if len(objects) == 0 {
		return objects
	}
	existing := read.namesIn(a)
	plain := slices.Clone(objects)
	for i, text := range objects {
		if _, exists := slices.BinarySearch(existing, text); exists {
			continue
		}
		matches := read.nameMatcher(a, text)
		// Without a unique match, the name keeps its recorded meaning. Otherwise adding an overload would revoke a
		// function's privileges, and one that a migration drops and recreates would count as newly listed.
		recorded := slices.DeleteFunc(slices.Clone(a.record.Objects),
			func(name string) bool { return name == text || !matches(name) })
		found := slices.DeleteFunc(slices.Clone(existing), func(name string) bool { return !matches(name) })
		switch {
		case len(found) == 1:
			plain[i] = found[0]
		case len(recorded) == 1:
			plain[i] = recorded[0]
		}
	}
	return sorted(plain)
}

// nameMatcher returns a function that reports whether text refers to the object with a canonical name.
func (read *acls) nameMatcher(a *access, text string) func(plain string) bool {
	if a.objectType != onFunction {
		// Case is kept in a bare name, so a dropped "Orders" is never taken for orders.
		name := a.nameIn(text)
		return func(plain string) bool { return plain == name && strings.ContainsAny(text, `".`) }
	}
	spelled, types, hasArguments := splitFunction(text)
	for i := range types {
		types[i] = read.types[typeReference{a.schema, types[i]}]
		if types[i] == "" {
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
