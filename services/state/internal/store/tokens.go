package store

import (
	"context"

	"github.com/jackc/pgx/v5"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/store/internal/pg"
)

// Token is a row of the tokens table.
type Token struct {
	*apiv1.Token
	Digest []byte
}

// Token returns the token with a name, or nil.
func (tx *Tx) Token(name string) *Token {
	if len(tx.tokens.unknown([]string{name})) > 0 {
		tx.query(func(rows pgx.Rows) error {
			var encoded []byte
			t := &Token{Token: &apiv1.Token{}}
			if err := rows.Scan(&encoded, &t.Digest); err != nil {
				return err
			}
			tx.tokens.load(name, t)
			return pg.Decode(encoded, t.Token)
		}, `SELECT token, digest FROM tokens WHERE name = $1`, name)
	}
	t, _ := tx.tokens.get(name)
	return t
}

// PutToken stores a new token, or a changed copy of one.
func (tx *Tx) PutToken(t *Token) { tx.tokens.set(tx, t.GetName(), t) }

func (f *flush) tokenRows() {
	for name, t := range f.tokens.changed {
		f.batch.Queue(`INSERT INTO tokens (name, digest, token) VALUES ($1, $2, $3)
			ON CONFLICT (name) DO UPDATE SET token = excluded.token`,
			name, t.Digest, f.encode(t.Token))
	}
}

// TokenByDigest returns the token whose secret has a digest, or nil.
func (s *Store) TokenByDigest(ctx context.Context, digest []byte) (*apiv1.Token, error) {
	return s.tokenWhere(ctx, `digest = $1`, digest)
}

// TokenByName returns the token with a name, or nil.
func (s *Store) TokenByName(ctx context.Context, name string) (*apiv1.Token, error) {
	return s.tokenWhere(ctx, `name = $1`, name)
}

func (s *Store) tokenWhere(ctx context.Context, condition string, value any) (*apiv1.Token, error) {
	var encoded []byte
	query := `SELECT ` + identityColumns + `, (SELECT token FROM tokens WHERE ` + condition + `) FROM store`
	_, err := s.read(ctx, query, []any{value}, &encoded)
	if err != nil || encoded == nil {
		return nil, err
	}
	t := &apiv1.Token{}
	if err := pg.Decode(encoded, t); err != nil {
		return nil, err
	}
	return t, nil
}

// Tokens returns a page of tokens, ordered by name and starting after the given name.
func (s *Store) Tokens(ctx context.Context, after string, limit int) ([]*apiv1.Token, error) {
	rows, err := s.reads.Query(ctx, `SELECT token FROM tokens WHERE name > $1 ORDER BY name LIMIT $2`, after, limit)
	if err != nil {
		return nil, pg.Unavailable(err)
	}
	var tokens []*apiv1.Token
	err = pg.EachRow(rows, func(rows pgx.Rows) error {
		var encoded []byte
		if err := rows.Scan(&encoded); err != nil {
			return err
		}
		tokens = append(tokens, &apiv1.Token{})
		return pg.Decode(encoded, tokens[len(tokens)-1])
	})
	return tokens, pg.Unavailable(err)
}
