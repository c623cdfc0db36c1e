package kubernetes

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/setpoint/setpoint/libs/provider"
)

// serviceAccountDir is where Kubernetes gives a Pod its credentials.
const serviceAccountDir = "/var/run/secrets/kubernetes.io/serviceaccount"

type config struct {
	Server            string          `json:"server" pattern:"^https://[^@]+$" description:"The URL of the API server, such as https://host:6443. It needs token."`
	Token             provider.Secret `json:"token" description:"The bearer token for server, such as a ServiceAccount's."`
	CA                provider.Secret `json:"ca" description:"The certificate authorities to trust for server, in PEM. Without it, the system's."`
	Kubeconfig        provider.Secret `json:"kubeconfig" description:"The text of a kubeconfig, in place of server. It must contain its credentials, and may name no program or file."`
	Context           string          `json:"context" description:"The context of kubeconfig to use. Without it, the current one."`
	InCluster         bool            `json:"inCluster" description:"Uses the cluster that the provider runs in, and the provider's own ServiceAccount, in place of server."`
	IdentityNamespace string          `json:"identityNamespace" default:"kube-system" pattern:"^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$" description:"The Kubernetes namespace whose UID identifies the cluster. The credentials must be allowed to get it."`
}

// login says how to reach an API server. Certificates and keys are in PEM.
type login struct {
	server, serverName   string
	ca, certificate, key []byte
	token                string
	// tokenFile is read for each request, because Kubernetes renews the token in it.
	tokenFile string
}

// login returns the one way to log in that c gives. Only inCluster reads anything on the provider's host.
func (c config) login() (login, error) {
	direct := c.Server != "" || !c.Token.IsZero() || !c.CA.IsZero()
	kubeconfig := !c.Kubeconfig.IsZero()
	switch {
	case direct && kubeconfig, c.InCluster && (direct || kubeconfig):
		return login{}, errors.New("it has more than one way to log in; keep one of server and token, kubeconfig " +
			"and inCluster")
	case c.Context != "" && !kubeconfig:
		return login{}, errors.New("it has a context and no kubeconfig; add one, or remove the context")
	case kubeconfig:
		return parseKubeconfig(c.Kubeconfig.Reveal(), c.Context)
	case c.InCluster:
		return inClusterLogin(os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT"), serviceAccountDir)
	case c.Server == "" || strings.TrimSpace(c.Token.Reveal()) == "":
		return login{}, errors.New("it has no way to log in; give it server and token, a kubeconfig, or inCluster: true")
	case !c.CA.IsZero() && c.CA.Reveal() == "":
		return login{}, errors.New("its ca is empty; give the PEM text, or remove it to trust the system's authorities")
	default:
		return login{server: c.Server, ca: []byte(c.CA.Reveal()), token: c.Token.Reveal()}, nil
	}
}

func inClusterLogin(host, port, dir string) (login, error) {
	if host == "" || port == "" {
		return login{}, errors.New("it has inCluster, and the provider does not run in a Pod; " +
			"give it server and token, or a kubeconfig")
	}
	ca, err := os.ReadFile(filepath.Join(dir, "ca.crt"))
	if err != nil {
		return login{}, fmt.Errorf("it has inCluster, and the provider's Pod has no ServiceAccount token: %w; "+
			"in the Helm chart, set providers.kubernetes.serviceAccountName", err)
	}
	return login{server: "https://" + net.JoinHostPort(host, port), ca: ca, tokenFile: filepath.Join(dir, "token")}, nil
}

func (l login) url() (*url.URL, error) {
	parsed, err := url.Parse(l.server)
	if err != nil || parsed.Scheme != "https" || parsed.Hostname() == "" || parsed.User != nil || parsed.RawQuery != "" {
		// The URL is not quoted, since it may have a password.
		return nil, errors.New("its server must have the form https://HOST:PORT, without credentials or a query")
	}
	return parsed, nil
}

func (l login) tls() (*tls.Config, error) {
	built := &tls.Config{ServerName: l.serverName, MinVersion: tls.VersionTLS12}
	if len(l.ca) > 0 {
		built.RootCAs = x509.NewCertPool()
		if !built.RootCAs.AppendCertsFromPEM(l.ca) {
			return nil, errors.New("its certificate authority has no certificate; give the PEM text itself")
		}
	}
	if len(l.certificate)+len(l.key) > 0 {
		pair, err := tls.X509KeyPair(l.certificate, l.key)
		if err != nil {
			return nil, fmt.Errorf("its client certificate and key are not a pair in PEM: %w", err)
		}
		built.Certificates = []tls.Certificate{pair}
	}
	return built, nil
}

func (l login) bearerToken() (string, error) {
	if l.tokenFile == "" {
		return strings.TrimSpace(l.token), nil
	}
	token, err := os.ReadFile(l.tokenFile)
	return strings.TrimSpace(string(token)), err
}
