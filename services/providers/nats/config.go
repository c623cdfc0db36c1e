package nats

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/setpoint/setpoint/libs/provider"
)

type config struct {
	URL          string          `json:"url" setpoint:"required" pattern:"^[^@]+$" description:"The server, such as nats://host:4222, or several of one cluster with commas between them. The schemes are nats, tls, ws and wss. It must not contain credentials."`
	Username     string          `json:"username" description:"The user to log in as, with password."`
	Password     provider.Secret `json:"password" description:"The user's password."`
	Token        provider.Secret `json:"token" description:"A token to log in with."`
	NKeySeed     provider.Secret `json:"nkeySeed" description:"The seed of a user's NKey to log in with."`
	Credentials  provider.Secret `json:"credentials" description:"The text of a .creds file to log in with: a user's JWT and seed."`
	TLS          *tlsConfig      `json:"tls" description:"Requires TLS, whatever the scheme of the URL."`
	Domain       string          `json:"domain" description:"The JetStream domain to manage, where it is not the server's own."`
	InboxPrefix  string          `json:"inboxPrefix" description:"The prefix of reply subjects, for a user who may not subscribe to _INBOX.>."`
	Installation string          `json:"installation" description:"Any label. It becomes part of the target's identity, and so tells apart clusters that have the same name."`
}

type tlsConfig struct {
	CA             string          `json:"ca" description:"The certificate authorities to trust, in PEM. Without it, the system's."`
	Certificate    string          `json:"certificate" description:"A client certificate, in PEM."`
	Key            provider.Secret `json:"key" description:"The client certificate's private key, in PEM."`
	ServerName     string          `json:"serverName" description:"The name to expect in the server's certificate, where it is not the URL's host."`
	HandshakeFirst bool            `json:"handshakeFirst" description:"Starts TLS before the server's greeting, for a server with handshake_first."`
}

// urls returns the servers to try, in order.
func (c config) urls() ([]string, error) {
	// This is checked before the split, since a password may contain a comma.
	if strings.Contains(c.URL, "@") {
		return nil, errors.New("its url has credentials; give them as username and password, or as token")
	}
	var urls []string
	for address := range strings.SplitSeq(c.URL, ",") {
		address = strings.TrimSpace(address)
		if !strings.Contains(address, "://") {
			address = "nats://" + address
		}
		// The library would take a missing host for the machine that it runs on.
		parsed, err := url.Parse(address)
		if err != nil || parsed.Hostname() == "" || !slices.Contains([]string{"nats", "tls", "ws", "wss"}, parsed.Scheme) {
			return nil, fmt.Errorf("its url has %q; write each server as nats://HOST:PORT, or with tls, ws or wss", address)
		}
		urls = append(urls, address)
	}
	return urls, nil
}

// options returns settings that come from c alone: no file, variable or context of
// the machine that the provider runs on.
func (c config) options() (nats.Options, error) {
	options := nats.GetDefaultOptions()
	var err error
	if options.Servers, err = c.urls(); err != nil {
		return options, err
	}
	if c.Domain != "" && !isToken(c.Domain) {
		return options, fmt.Errorf("its domain is %q; %s", c.Domain, tokenRule)
	}
	if c.InboxPrefix != "" {
		if slices.ContainsFunc(strings.Split(c.InboxPrefix, "."), func(part string) bool { return !isToken(part) }) {
			return options, fmt.Errorf("its inboxPrefix is %q; use a subject without wildcards", c.InboxPrefix)
		}
		options.InboxPrefix = c.InboxPrefix
	}
	if c.TLS != nil {
		options.Secure = true
		options.TLSHandshakeFirst = c.TLS.HandshakeFirst
		if options.TLSConfig, err = c.TLS.build(); err != nil {
			return options, err
		}
	}
	return options, c.setLogin(&options)
}

func (c config) setLogin(options *nats.Options) error {
	ways := 0
	for _, given := range []bool{
		c.Username != "" || !c.Password.IsZero(), !c.Token.IsZero(), !c.NKeySeed.IsZero(), !c.Credentials.IsZero(),
	} {
		if given {
			ways++
		}
	}
	switch {
	case ways > 1:
		return errors.New(
			"it has more than one way to log in; keep one of username and password, token, nkeySeed and credentials")
	case c.Username == "" && !c.Password.IsZero():
		return errors.New("it has a password and no username; add one, or give the secret as token")
	case !c.NKeySeed.IsZero():
		key, err := userKey(c.NKeySeed)
		if err != nil {
			return fmt.Errorf("its nkeySeed is not a user's seed, which starts with SU: %w", err)
		}
		options.SignatureCB = key.Sign
		options.Nkey, err = key.PublicKey()
		return err
	case !c.Credentials.IsZero():
		key, err := userKey(c.Credentials)
		jwt, _ := nkeys.ParseDecoratedJWT([]byte(c.Credentials.Reveal())) // It never fails.
		// Text without a JWT's block comes back whole, and would give the server the seed.
		if err != nil || strings.Count(jwt, ".") != 2 || strings.ContainsAny(jwt, " \n") {
			return errors.New("its credentials are not the text of a .creds file, with a user's JWT and seed")
		}
		options.SignatureCB = key.Sign
		options.UserJWT = func() (string, error) { return jwt, nil }
		return nil
	default:
		options.User = c.Username
		options.Password = c.Password.Reveal()
		options.Token = c.Token.Reveal()
		return nil
	}
}

func userKey(text provider.Secret) (nkeys.KeyPair, error) {
	return nkeys.ParseDecoratedUserNKey([]byte(strings.TrimSpace(text.Reveal())))
}

func (t *tlsConfig) build() (*tls.Config, error) {
	built := &tls.Config{ServerName: t.ServerName, MinVersion: tls.VersionTLS12}
	if t.CA != "" {
		built.RootCAs = x509.NewCertPool()
		if !built.RootCAs.AppendCertsFromPEM([]byte(t.CA)) {
			return nil, errors.New("its tls.ca has no certificate; give the PEM text itself, not a file's name")
		}
	}
	if t.Certificate != "" || !t.Key.IsZero() {
		pair, err := tls.X509KeyPair([]byte(t.Certificate), []byte(t.Key.Reveal()))
		if err != nil {
			return nil, fmt.Errorf("its tls.certificate and tls.key are not a pair in PEM: %w", err)
		}
		built.Certificates = []tls.Certificate{pair}
	}
	return built, nil
}

// apiPrefix returns the prefix of the API subjects of the JetStream domain that c names.
func (c config) apiPrefix() string {
	if c.Domain == "" {
		return "$JS.API."
	}
	return "$JS." + c.Domain + ".API."
}
