package nats

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"

	"github.com/nats-io/nats.go"
)

const (
	userInfoSubject = "$SYS.REQ.USER.INFO"
	// clusterPrefix starts the identity of a cluster.
	clusterPrefix = "cluster "
)

// identify returns the identity of the JetStream that a session leads to.
//
// NATS has no id for that. A server's id changes at each start, and a marker stored in JetStream would be lost with
// the data, which is when it is needed most. So the identity is made of configured names: those of the cluster, the
// domain and the account.
func identify(ctx context.Context, s *session, installation string) (string, error) {
	if err := checkVersion(s.conn.ConnectedServerVersion()); err != nil {
		return "", err
	}
	target, err := describeServer(s.conn)
	if err != nil {
		return "", err
	}
	account, err := accountOf(ctx, s)
	if err != nil {
		return "", fmt.Errorf("ask for the user's account: %w", err)
	}
	// The domain comes from JetStream, so the identity is the same whether or not the config names it.
	var jetStream struct {
		Domain string `json:"domain"`
	}
	if err := s.read(ctx, "INFO", nil, &jetStream); err != nil {
		return "", err
	}
	target += fmt.Sprintf(", account %q", account)
	if jetStream.Domain != "" {
		target += fmt.Sprintf(", domain %q", jetStream.Domain)
	}
	if installation != "" {
		target += fmt.Sprintf(", installation %q", installation)
	}
	return target, nil
}

// checkVersion refuses a server that would silently drop the stamp.
func checkVersion(version string) error {
	var major, minor int
	if _, err := fmt.Sscanf(version, "%d.%d", &major, &minor); err == nil && (major < 2 || major == 2 && minor < 10) {
		return fmt.Errorf("the server is NATS %s, which keeps no metadata; upgrade it to 2.10 or later", version)
	}
	return nil
}

// describeServer names the cluster, or else the server, at the other end of conn. A lone server's address is
// included, because installers give every server the same name.
func describeServer(conn *nats.Conn) (string, error) {
	cluster := conn.ConnectedClusterName()
	name := conn.ConnectedServerName()
	id := conn.ConnectedServerId()
	address, err := url.Parse(conn.ConnectedUrl())
	// The library returns "" for a closed connection, which must not be mistaken for a name.
	if !conn.IsConnected() {
		return "", nats.ErrConnectionClosed
	}
	if err != nil {
		return "", err
	}
	// A lone leaf node calls itself a cluster.
	if cluster != "" && cluster != name {
		return fmt.Sprintf("%s%q", clusterPrefix, cluster), nil
	}
	host := strings.ToLower(address.Hostname())
	if host == "::1" || host == "127.0.0.1" {
		host = "localhost"
	}
	host = net.JoinHostPort(host, address.Port())
	// A server that was given no name uses its id as one.
	if name == id {
		return "server at " + host, nil
	}
	return fmt.Sprintf("server %q at %s", name, host), nil
}

func accountOf(ctx context.Context, s *session) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	answer, err := s.request(ctx, userInfoSubject, nil)
	if errors.Is(err, nats.ErrNoResponders) {
		return "", errors.New("nothing answers on " + userInfoSubject + "; enable the server's system account")
	}
	if err != nil {
		return "", err
	}
	var user struct {
		Data struct {
			Account string `json:"account"`
		} `json:"data"`
	}
	if json.Unmarshal(answer, &user) != nil || user.Data.Account == "" {
		return "", errors.New("the answer on " + userInfoSubject + " names no account; find what else subscribes to it")
	}
	return user.Data.Account, nil
}
