package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"

	"github.com/cpload/kubectl-cpload/internal/safetext"
)

var errNoKubeconfig = errors.New("there is no kubeconfig")

// targetFlags would widen or change the target if an empty value were taken for none.
var targetFlags = []string{"kubeconfig", "context", "cluster", "server", "user", "as", "namespace", "target", "run-id", "reuse"}

// clusterFlags are the flags that say which cluster is meant.
type clusterFlags struct {
	kube      *genericclioptions.ConfigFlags
	inCluster bool
}

// cluster is a real cluster, as the flags resolved it.
type cluster struct {
	config *rest.Config
	// context is empty when the server came from --server or --in-cluster alone.
	context string
	// home is the context's own namespace.
	home string
}

func (f *clusterFlags) add(flags *pflag.FlagSet) {
	f.kube = genericclioptions.NewConfigFlags(false)
	f.kube.CacheDir, f.kube.Timeout = nil, new("0") // discovery is never cached
	flags.BoolVar(&f.inCluster, "in-cluster", false, "use this pod's own service account and cluster")
	addSection(flags, sectionKubectl, func(section *pflag.FlagSet) {
		f.kube.AddFlags(section)
		section.Lookup("namespace").Usage = "keep to this existing namespace"
		section.Lookup("request-timeout").Usage = "ignored: a profile's clients have their own timeout"
	})
}

func (f *clusterFlags) namespace() (string, error) {
	name := *f.kube.Namespace
	if problems := validation.IsDNS1123Label(name); name != "" && len(problems) > 0 {
		return "", usagef("-n %q is not a namespace's name: use at most 63 lower-case letters, digits and hyphens", name)
	}
	return name, nil
}

// given returns the first flag that points at a cluster, or "".
func (f *clusterFlags) given() string {
	for _, flag := range []struct {
		name string
		set  bool
	}{
		{"--kubeconfig", *f.kube.KubeConfig != ""}, {"--context", *f.kube.Context != ""}, {"--server", *f.kube.APIServer != ""},
		{"--cluster", *f.kube.ClusterName != ""}, {"--user", *f.kube.AuthInfoName != ""}, {"--token", *f.kube.BearerToken != ""},
		{"--in-cluster", f.inCluster},
	} {
		if flag.set {
			return flag.name
		}
	}
	return ""
}

// resolve never falls back on localhost:8080 or on a pod's credentials, as client-go would.
func (f *clusterFlags) resolve() (*cluster, error) {
	if f.inCluster {
		if other := f.given(); other != "--in-cluster" {
			return nil, usagef("--in-cluster and %s name different targets; pass one of them", other)
		}
		config, err := rest.InClusterConfig()
		if err != nil {
			return nil, fmt.Errorf("--in-cluster works only in a pod with a service account token: %w", err)
		}
		config.Impersonate = f.impersonation()
		return &cluster{config: config}, nil
	}
	return resolveContext(f.kube)
}

// require is resolve for a command that has no use for the core. verb says what it does to a cluster.
func (f *clusterFlags) require(verb string) (*cluster, error) {
	c, err := f.resolve()
	if errors.Is(err, errNoKubeconfig) {
		return nil, fmt.Errorf("%w, so there is no cluster to %s; pass --kubeconfig, or --in-cluster in a pod", err, verb)
	}
	return c, err
}

// context resolves another context of the same kubeconfig, for a group of clients.
func (f *clusterFlags) context(name string) (*cluster, error) {
	kube := genericclioptions.NewConfigFlags(false)
	kube.KubeConfig, kube.Context = f.kube.KubeConfig, &name
	return resolveContext(kube)
}

// impersonation is --as, for a configuration that does not come from a kubeconfig.
func (f *clusterFlags) impersonation() rest.ImpersonationConfig {
	as := rest.ImpersonationConfig{UserName: *f.kube.Impersonate, UID: *f.kube.ImpersonateUID, Groups: *f.kube.ImpersonateGroup}
	for _, extra := range *f.kube.ImpersonateUserExtra {
		if key, value, ok := strings.Cut(extra, "="); ok {
			if as.Extra == nil {
				as.Extra = map[string][]string{}
			}
			as.Extra[key] = append(as.Extra[key], value)
		}
	}
	return as
}

// files returns those that the way to a cluster is read from.
func (f *clusterFlags) files(c *cluster) []string {
	kubeconfigs := f.kube.ToRawKubeConfigLoader().ConfigAccess().GetLoadingPrecedence()
	return append(kubeconfigs, c.config.CAFile, c.config.CertFile, c.config.KeyFile, c.config.BearerTokenFile)
}

func resolveContext(kube *genericclioptions.ConfigFlags) (*cluster, error) {
	raw, err := kube.ToRawKubeConfigLoader().RawConfig()
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	name := cmp.Or(*kube.Context, raw.CurrentContext)
	server, clusterName := *kube.APIServer, *kube.ClusterName
	resolved := &cluster{context: name, home: "default"}
	choices := strings.Join(slices.Sorted(maps.Keys(raw.Contexts)), ", ")
	switch context, ok := raw.Contexts[name]; {
	case ok:
		clusterName, resolved.home = cmp.Or(clusterName, context.Cluster), cmp.Or(context.Namespace, resolved.home)
	case name != "":
		return nil, fmt.Errorf("the kubeconfig has no context %q; it has %s", name, cmp.Or(choices, "none"))
	case server != "" || clusterName != "":
	case len(raw.Contexts) == 0 && len(raw.Clusters) == 0:
		return nil, errNoKubeconfig
	default:
		return nil, fmt.Errorf("the kubeconfig has no current context; pass --context (it has %s), or --target core", cmp.Or(choices, "none"))
	}
	if named, ok := raw.Clusters[clusterName]; ok {
		server = cmp.Or(server, named.Server)
	}
	if server == "" {
		return nil, fmt.Errorf("the kubeconfig gives no server for the cluster %q; mend it, or pass --server", clusterName)
	}
	if resolved.config, err = kube.ToRESTConfig(); err != nil {
		return nil, fmt.Errorf("using the kubeconfig: %w", err)
	}
	if host, _, _ := strings.Cut(server, "?"); strings.TrimSuffix(resolved.config.Host, "/") != strings.TrimSuffix(host, "/") {
		return nil, errors.New("the kubeconfig leads to this pod's own cluster; pass --in-cluster if that is meant")
	}
	return resolved, nil
}

// cleanupCommand is the command that removes a run's objects from c. It repeats no credential.
func (f *clusterFlags) cleanupCommand(c *cluster, runID string) string {
	words := []string{"kubectl", "cpload", "cleanup", "--run-id", runID}
	for _, flag := range [][2]string{
		{"--kubeconfig", *f.kube.KubeConfig}, {"--context", c.context}, {"--cluster", *f.kube.ClusterName},
		{"--user", *f.kube.AuthInfoName}, {"--server", withoutUserinfo(*f.kube.APIServer)},
		{"--proxy-url", withoutUserinfo(*f.kube.ProxyURL)},
		{"--certificate-authority", *f.kube.CAFile}, {"--tls-server-name", *f.kube.TLSServerName},
		{"--client-certificate", *f.kube.CertFile}, {"--client-key", *f.kube.KeyFile},
		{"--as", *f.kube.Impersonate}, {"--as-uid", *f.kube.ImpersonateUID}, {"-n", *f.kube.Namespace},
	} {
		if flag[1] != "" {
			words = append(words, flag[0], safetext.ShellWord(flag[1]))
		}
	}
	for _, group := range *f.kube.ImpersonateGroup {
		words = append(words, "--as-group", safetext.ShellWord(group))
	}
	for _, extra := range *f.kube.ImpersonateUserExtra {
		words = append(words, "--as-user-extra", safetext.ShellWord(extra))
	}
	if *f.kube.Insecure {
		words = append(words, "--insecure-skip-tls-verify")
	}
	if f.inCluster {
		words = append(words, "--in-cluster")
	}
	return strings.Join(words, " ")
}

var userinfo = regexp.MustCompile(`^(\w+://)?.*@`)

func withoutUserinfo(server string) string { return userinfo.ReplaceAllString(server, "$1") }
