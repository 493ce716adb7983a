package safetext

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"html"
	"math/rand/v2"
	"net/url"
	"strconv"
	"strings"
	"testing"
)

func TestAMessageKeepsItsWordsAndLosesItsData(t *testing.T) {
	var s Secrets
	s.Add("--token=swordfish", "postgres://app:pa55word@db/app", "czNjcjN0LWRhdGE=", "abc1", "a long sentence that goes on and on, and is cut")
	for message, want := range map[string]string{
		`token swordfish, pa55word and s3cr3t-data`:                                   `token [redacted], [redacted] and [redacted]`,
		`"abc1" and "YWJjMQ==", but not abc1.2`:                                       `[redacted] and [redacted], but not abc1.2`,
		`got a long sentence that goes on and on...`:                                  `got [redacted] on...`,
		`dial redis://u:unknown@cache:6379 failed`:                                    `dial redis://[redacted]@cache:6379 failed`,
		`Post "https://hook/x?timeout=10s&key=0123456789abcdef": EOF`:                 `Post "https://hook/x?timeout=10s&key=[redacted]": EOF`,
		`Secret "s" is invalid: patch: Invalid value: "{\"a\":\"{x\"}": not a string`: `Secret "s" is invalid: patch: Invalid value: "[redacted]": not a string`,
		`patch: Invalid value: "{\"data\":{\"a\":\"cut sho`:                           `patch: Invalid value: "[redacted]`,
		`spec: Invalid value: core.Spec{Env:[]core.Env{{Value:"x}y"}}}: immutable`:    `spec: Invalid value: core.Spec[redacted]: immutable`,
		`299 - "a: Invalid value: \"x\\\"y\\\\\": no"`:                                `299 - "a: Invalid value: \"[redacted]\": no"`,
		`args: Invalid value: ["a","b"]: too many`:                                    `args: Invalid value: [redacted]: too many`,
		`denied: map[data:map[a:b]] is bad, as is [104 117 110 116 101 114 50]`:       `denied: [redacted] is bad, as is [[redacted]]`,
		"may not change fields\n@@ -1,2 +1,2 @@\n- \"Value\": \"x\"":                  "may not change fields\n[redacted]",
		"may not change fields\n  core.PodSpec{\n- \tValue: \"x\"":                    "may not change fields\n[redacted]",

		`spec.replicas: Invalid value: -1: must match [a-z]{1,63}`:         "",
		`container "c" must set securityContext.capabilities.drop=["ALL"]`: "",
		`{"message":"slow down"}`:                                          "",
	} {
		if want == "" {
			want = message
		}
		if got := s.HideEchoes(message); got != want || s.HideEchoes(got) != got {
			t.Errorf("%s\n got %s\nwant %s", message, got, want)
		}
	}
}

func TestASecretIsFoundUnderAnyTwoEncodings(t *testing.T) {
	encodings := []func(string) string{
		func(s string) string { return s },
		strconv.Quote, strconv.QuoteToASCII, url.QueryEscape, html.EscapeString,
		func(s string) string { quoted, _ := json.Marshal(s); return string(quoted) },
		func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) },
		func(s string) string { return base64.RawURLEncoding.EncodeToString([]byte(s)) },
		func(s string) string { return hex.EncodeToString([]byte(s)) },
	}
	alphabet, random := []rune("abcxyzQRS\"\\<&+/ \né😀"), rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		// Only the whole is known for a secret: Z is in no escape, and no part has a digit.
		secret := "ZZ"
		for range 2 + random.IntN(30) {
			secret += string(alphabet[random.IntN(len(alphabet))])
		}
		secret += "ZZ"
		var s Secrets
		s.Add(secret)
		inner, outer := encodings[random.IntN(len(encodings))], encodings[random.IntN(len(encodings))]
		message := "before " + outer(strings.Repeat(".", random.IntN(3))+inner(strings.Repeat(".", random.IntN(3))+secret+".")) + " after"
		got := s.Hide(message)
		if strings.Count(got, "[redacted]") != 1 || strings.Contains(got, "Z") || !strings.HasPrefix(got, "before ") || !strings.HasSuffix(got, " after") {
			t.Fatalf("%q in %s\nbecame %s", secret, message, got)
		}
	}
}

func FuzzMessages(f *testing.F) {
	f.Add(`patch: Invalid value: "{\"a\":\"`, `\"}": denied: map[a:b] %41 &amp; YWJj`)
	f.Fuzz(func(t *testing.T, before, after string) {
		const secret = "pa55word-of-the-db"
		var s Secrets
		s.Add(secret)
		if got := s.HideEchoes(before + secret + after); strings.Contains(got, secret) {
			t.Errorf("the secret is in %q", got)
		}
	})
}
