package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/cpload/kubectl-cpload/cmd/internal/outfile"
	"github.com/cpload/kubectl-cpload/core"
	"github.com/cpload/kubectl-cpload/internal/safetext"
)

const (
	// coreContext names the cluster, user and context of the kubeconfig that serve writes.
	coreContext = "cpload-core"
	// shutdownGrace is how long the requests under way may take to finish.
	shutdownGrace = 10 * time.Second
)

type serveOptions struct {
	core               coreFlags
	kubeconfig, listen string
	yes                bool
}

func (a *app) serveCommand() *cobra.Command {
	var o serveOptions
	cmd := &cobra.Command{
		Use:   "serve --kubeconfig-out FILE",
		Short: "Run the core as its own process, for kubectl and your controllers",
		Long: `Run the bundled core until it is interrupted.

The kubeconfig appears once the core is ready, and goes when it stops. Its token may
do anything on the core, so only you can read the file.`,
		Example: `  kubectl cpload serve --kubeconfig-out core.kubeconfig &
  kubectl --kubeconfig core.kubeconfig get flowschemas`,
		Args:              takes(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              action(func(ctx context.Context, _ []string) error { return a.serve(ctx, &o) }),
	}
	cmd.Flags().StringVar(&o.kubeconfig, "kubeconfig-out", "", "write the core's address and token to this `file`")
	cmd.Flags().StringVar(&o.listen, "listen", "127.0.0.1:0", "`host:port` to serve on; port 0 is a free one")
	cmd.Flags().BoolVarP(&o.yes, "yes", "y", false, "use an external etcd without asking")
	o.core.add(cmd.Flags())
	return cmd
}

func (a *app) serve(ctx context.Context, o *serveOptions) error {
	if o.kubeconfig == "" || o.kubeconfig == "-" {
		return usagef("serve needs --kubeconfig-out FILE: nobody can use the core without the token in it")
	}
	host, _, err := net.SplitHostPort(o.listen)
	if err != nil {
		return usagef("--listen needs a host and a port, such as 127.0.0.1:6443: %w", err)
	}
	config, err := a.coreConfig(&o.core)
	if err != nil {
		return err
	}
	if storage := config.Storage; storage.External() {
		if err := checkEtcd(ctx, storage); err != nil {
			return err
		}
		a.say("The core will keep its objects under /cpload/%s/ on the etcd at %s. They stay when it stops.", storage.Name, strings.Join(storage.Endpoints, ", "))
		if err := a.confirm(ctx, o.yes, "Use this etcd?"); err != nil {
			return err
		}
	}
	if err := vacate(ctx, o.kubeconfig); err != nil {
		return fmt.Errorf("--kubeconfig-out: %w", err)
	}
	config.Address, config.OwnsProcess = o.listen, true
	server, err := core.Start(logr.NewContext(ctx, logr.New(coreFailures{a.say})), config)
	if err != nil {
		return err
	}
	client := server.RESTConfig()
	if err := writeKubeconfig(o.kubeconfig, client); err != nil {
		return errors.Join(fmt.Errorf("--kubeconfig-out: %w", err), server.Close())
	}
	if host != "" && host != "localhost" && !net.ParseIP(host).IsLoopback() {
		a.say("warning: other machines can reach the core, and whoever has its token may do anything on it")
	}
	if endpoints := server.EtcdEndpoints(); endpoints != nil {
		a.say("Its etcd is at %s", strings.Join(endpoints, ","))
	}
	a.say("The core is ready at %s. To use it:\n  export KUBECONFIG=%s", client.Host, safetext.ShellWord(o.kubeconfig))

	server.RunFaults(ctx, func(event core.FaultEvent) { a.say("fault: %s", event) })
	<-ctx.Done()
	// Another core may have taken the file over since.
	if saved, err := clientcmd.LoadFromFile(o.kubeconfig); err == nil && isCoreKubeconfig(saved) && saved.AuthInfos[coreContext].Token == client.BearerToken {
		_ = os.Remove(o.kubeconfig) // its token is of no use any more
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
	defer cancel()
	if err = server.Shutdown(grace); errors.Is(err, context.DeadlineExceeded) {
		a.say("warning: requests that were still open after %s were cut off", shutdownGrace)
		err = server.Close()
	}
	if err != nil {
		return shutdownError{err}
	}
	return nil
}

// vacate removes what an earlier serve left, so that the file's presence means a
// ready core. The file of a core that still runs stays until a new core is ready to
// take its place. Any other file may be someone's only way to a cluster.
func vacate(ctx context.Context, path string) error {
	switch info, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return outfile.Check(path)
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is not a plain file; choose a new name", path)
	case info.Size() > 0:
		saved, err := clientcmd.LoadFromFile(path)
		if err != nil || !isCoreKubeconfig(saved) {
			return fmt.Errorf("%s exists, and serve did not write it; choose a new name, or remove it", path)
		}
		if isListening(ctx, saved.Clusters[coreContext].Server) {
			return nil
		}
	}
	return os.Remove(path)
}

func isCoreKubeconfig(c *clientcmdapi.Config) bool {
	return len(c.Clusters) == 1 && len(c.Contexts) == 1 && len(c.AuthInfos) == 1 && c.AuthInfos[coreContext] != nil && c.Clusters[coreContext] != nil
}

// isListening reports whether something takes connections at a core's URL. It sends nothing.
func isListening(ctx context.Context, server string) bool {
	dialer := net.Dialer{Timeout: 2 * time.Second}
	conn, err := dialer.DialContext(ctx, "tcp", strings.TrimPrefix(server, "https://"))
	if err == nil {
		conn.Close()
	}
	return err == nil
}

func writeKubeconfig(path string, client *rest.Config) error {
	data, err := clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{coreContext: {Server: client.Host, CertificateAuthorityData: client.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{coreContext: {Token: client.BearerToken}},
		Contexts:       map[string]*clientcmdapi.Context{coreContext: {Cluster: coreContext, AuthInfo: coreContext}},
		CurrentContext: coreContext,
	})
	if err != nil {
		return err
	}
	return outfile.Write(path, data, 0o600)
}

// coreFailures is a logr.LogSink that says the errors, by which a core tells that it has stopped working.
type coreFailures struct{ say func(string, ...any) }

func (f coreFailures) Error(err error, message string, _ ...any) {
	f.say("error: %s: %v", message, err)
}
func (f coreFailures) WithValues(...any) logr.LogSink { return f }
func (f coreFailures) WithName(string) logr.LogSink   { return f }
func (coreFailures) Init(logr.RuntimeInfo)            {}
func (coreFailures) Enabled(int) bool                 { return false }
func (coreFailures) Info(int, string, ...any)         {}
