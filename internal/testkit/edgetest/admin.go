package edgetest

import (
	"encoding/base64"
	"encoding/json"
	"strings"
)

// Password is that of every user of [World.Admin].
const Password = "test-only"

// hash is bcrypt's cheapest.
const hash = "$2y$04$WSKeAZ1xX4o5HPJbNgpVq.9e.pujFtCSDwMooQ9n2.MMm9a10XTUK"

// Users is a users file. "promo" is an operator of the switches promo_* alone.
const Users = "root:admin:" + hash + "\nops:operator:" + hash + "\npromo:operator:" + hash +
	":promo_*\nguest:viewer:" + hash + "\n"

// Admin writes the file of [Users], and returns the locations /edge/ and /metrics for a server.
func (w *World) Admin() string {
	w.Write("users", Users)
	return "location /edge/ { admin users=users; } location = /metrics { metrics; }\n"
}

// Login is an Authorization header.
func Login(user, password string) string {
	return "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
}

// API calls the admin API as a user. line is such as "PUT switches/sale".
func (w *World) API(user, line, body string, header ...string) Reply {
	return w.Do(Request{
		Line:   strings.Replace(line, " ", " /edge/api/", 1),
		Body:   body,
		Header: append(header, Login(user, Password)),
	})
}

// Decode reads the JSON of a 200.
func Decode[T any](r Reply) (value T) {
	r.t.Helper()
	if err := json.Unmarshal([]byte(r.Want(200).Body), &value); err != nil {
		r.t.Fatalf("%v in %.300q", err, r.Body)
	}
	return value
}

// Has checks that each text is in the body.
func (r Reply) Has(texts ...string) Reply {
	r.t.Helper()
	for _, text := range texts {
		if !strings.Contains(r.Body, text) {
			r.t.Errorf("%q is not in %.2000s", text, r.Body)
		}
	}
	return r
}

// Lacks checks that no text is in the body.
func (r Reply) Lacks(texts ...string) Reply {
	r.t.Helper()
	for _, text := range texts {
		if strings.Contains(r.Body, text) {
			r.t.Errorf("%q is in %.2000s", text, r.Body)
		}
	}
	return r
}
