package registry

import (
	certificatesv1 "k8s.io/api/certificates/v1"
	"k8s.io/apiserver/pkg/authentication/user"
)

type signingRequest = certificatesv1.CertificateSigningRequest

// The core stores these requests and their approval. It signs nothing.
var signingRequestKind = define[signingRequest, certificatesv1.CertificateSigningRequestList](certificatesv1.SchemeGroupVersion, "certificatesigningrequests", Kind{
	ShortNames: []string{"csr"}, ValidName: anyName, FixedSpec: true,
	Parts: []Part{statusPart, {Subresource: "approval", Field: "status", Copy: statusPart.Copy}},
	Fields: selectable(map[string]func(*signingRequest) string{
		"spec.signerName": func(r *signingRequest) string { return r.Spec.SignerName },
	}),
	Sign: signSigningRequest,
})

func signSigningRequest(obj Object, creator user.Info) {
	spec := &as[*signingRequest](obj).Spec
	spec.Username, spec.UID, spec.Groups, spec.Extra = creator.GetName(), creator.GetUID(), creator.GetGroups(), map[string]certificatesv1.ExtraValue{}
	for key, values := range creator.GetExtra() {
		spec.Extra[key] = values
	}
}
