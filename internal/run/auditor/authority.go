package auditor

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"software.sslmate.com/src/go-pkcs12"
)

// CAVariable names the file of the audit's certificate authority, for a client that honours none of the usual variables.
const CAVariable = "STORMWATCH_CA"

var (
	// bundleVariables each replace a runtime's list of authorities. So their files also have those that it trusted before.
	bundleVariables = []string{
		"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "WEBSOCKET_CLIENT_CA_BUNDLE", "AWS_CA_BUNDLE", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
	}
	// extraVariables each add to a runtime's list.
	extraVariables = []string{"NODE_EXTRA_CA_CERTS", "DENO_CERT"}
	systemBundles  = []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}
)

// authority signs the one certificate of an audit. Its key is dropped at once, so it can never sign another.
type authority struct {
	server *tls.Config
	// file has its certificate, and environment makes a child process trust it.
	file        string
	environment []string
	// keyHash names the server's key to Chromium.
	keyHash string
}

// newAuthority writes its files to folder. The certificate is for this machine, and for the host that is listened on.
func newAuthority(folder, listen string) (*authority, error) {
	now := time.Now()
	root, rootKey, err := issue(&x509.Certificate{
		Subject: pkix.Name{CommonName: "Stormwatch audit"}, NotBefore: now.Add(-time.Hour), NotAfter: now.Add(24 * time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}, nil, nil)
	if err != nil {
		return nil, err
	}
	names, addresses := namesOf(listen)
	leaf, key, err := issue(&x509.Certificate{
		Subject: pkix.Name{CommonName: "localhost"}, NotBefore: root.NotBefore, NotAfter: root.NotAfter, DNSNames: names, IPAddresses: addresses,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}, root, rootKey)
	if err != nil {
		return nil, err
	}
	hash := sha256.Sum256(leaf.RawSubjectPublicKeyInfo)
	a := &authority{
		server: &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{leaf.Raw}, PrivateKey: key}}},
		file:   filepath.Join(folder, "ca.pem"), keyHash: base64.StdEncoding.EncodeToString(hash[:]),
	}
	return a, a.handOver(folder, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Raw}))
}

// issue makes a certificate for a new key. With no parent it signs itself.
func issue(template, parent *x509.Certificate, parentKey *ecdsa.PrivateKey) (*x509.Certificate, *ecdsa.PrivateKey, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	der, err := x509.CreateCertificate(rand.Reader, template, cmp.Or(parent, template), key.Public(), cmp.Or(parentKey, key))
	if err != nil {
		return nil, nil, err
	}
	certificate, err := x509.ParseCertificate(der)
	return certificate, key, err
}

func namesOf(listen string) (names []string, addresses []net.IP) {
	names, addresses = []string{"localhost"}, []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback}
	host, _, _ := net.SplitHostPort(listen)
	switch ip := net.ParseIP(host); {
	case host == "" || ip.IsUnspecified():
		own, _ := net.InterfaceAddrs() // without them, loopback still works
		for _, address := range own {
			if network, ok := address.(*net.IPNet); ok {
				addresses = append(addresses, network.IP)
			}
		}
	case ip == nil:
		names = append(names, host)
	default:
		addresses = append(addresses, ip)
	}
	return names, addresses
}

// handOver writes a file for each variable, with what the variable made a runtime trust before, and ours.
func (a *authority) handOver(folder string, ours []byte) error {
	// firstOf adds ours to the first of some files that can be read.
	firstOf := func(paths ...string) []byte {
		for _, path := range paths {
			if theirs, err := os.ReadFile(path); err == nil {
				return fmt.Appendf(nil, "%s\n%s", theirs, ours)
			}
		}
		return ours
	}
	files := map[string][]byte{}
	system := append([]string{os.Getenv("SSL_CERT_FILE")}, systemBundles...)
	for _, name := range bundleVariables {
		files[name] = firstOf(append([]string{os.Getenv(name)}, system...)...)
	}
	for _, name := range extraVariables {
		files[name] = firstOf(os.Getenv(name))
	}
	err := os.WriteFile(a.file, ours, 0o600)
	for name, content := range files {
		path := filepath.Join(folder, strings.ToLower(name)+".pem")
		a.environment, err = append(a.environment, name+"="+path), errors.Join(err, os.WriteFile(path, content, 0o600))
	}
	store := filepath.Join(folder, "java.p12")
	a.environment = append(a.environment, CAVariable+"="+a.file, "JAVA_TOOL_OPTIONS="+
		strings.TrimSpace(os.Getenv("JAVA_TOOL_OPTIONS")+` -Djavax.net.ssl.trustStore="`+store+`" -Djavax.net.ssl.trustStoreType=PKCS12`))
	return errors.Join(err, writeJavaStore(store, firstOf(system...)))
}

func writeJavaStore(path string, bundle []byte) error {
	var trusted []*x509.Certificate
	for block, rest := pem.Decode(bundle); block != nil; block, rest = pem.Decode(rest) {
		if certificate, err := x509.ParseCertificate(block.Bytes); err == nil {
			trusted = append(trusted, certificate)
		}
	}
	store, err := pkcs12.Passwordless.EncodeTrustStore(trusted, "")
	if err != nil {
		return err
	}
	return os.WriteFile(path, store, 0o600)
}
