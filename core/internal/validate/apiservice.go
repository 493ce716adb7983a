package validate

import (
	"crypto/x509"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	regv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
)

func apiService(obj *regv1.APIService) field.ErrorList {
	var p problems
	spec, at := obj.Spec, field.NewPath("spec")
	want := spec.Version + "." + spec.Group
	p.when(obj.Name != want, field.Invalid(field.NewPath("metadata", "name"), obj.Name, "must be `spec.version+\".\"+spec.group`: \""+want+`"`))
	if spec.Group != "" || spec.Version != "v1" {
		p.invalid(at.Child("group"), validation.IsDNS1123Subdomain(spec.Group))
	}
	p.invalid(at.Child("version"), validation.IsDNS1035Label(spec.Version))
	p.invalid(at.Child("groupPriorityMinimum"), validation.IsInRange(int(spec.GroupPriorityMinimum), 1, 20000))
	p.invalid(at.Child("versionPriority"), validation.IsInRange(int(spec.VersionPriority), 1, 1000))
	if spec.Service == nil {
		p.when(len(spec.CABundle) > 0 || spec.InsecureSkipTLSVerify,
			field.Required(at.Child("service"), "a local APIService may have neither caBundle nor insecureSkipTLSVerify"))
		return field.ErrorList(p)
	}
	p.invalid(at.Child("service", "namespace"), validation.IsDNS1123Label(spec.Service.Namespace))
	p.invalid(at.Child("service", "name"), validation.IsDNS1123Label(spec.Service.Name))
	if port := spec.Service.Port; port != nil {
		p.invalid(at.Child("service", "port"), validation.IsValidPortNum(int(*port)))
	}
	if len(spec.CABundle) > 0 {
		p.when(spec.InsecureSkipTLSVerify, field.Invalid(at.Child("insecureSkipTLSVerify"), true, "may not be true if caBundle is present"))
		p.when(!spec.InsecureSkipTLSVerify && !x509.NewCertPool().AppendCertsFromPEM(spec.CABundle),
			field.Invalid(at.Child("caBundle"), field.OmitValueType{}, "must hold a PEM certificate"))
	}
	return field.ErrorList(p)
}

// invalid takes the reasons that one of upstream's checks gave, if any.
func (p *problems) invalid(path *field.Path, reasons []string) {
	p.when(len(reasons) > 0, field.Invalid(path, field.OmitValueType{}, strings.Join(reasons, "; ")))
}
