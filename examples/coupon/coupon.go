// Package coupon is a plugin that admits only shoppers who bring a signed coupon.
// It has one of each thing that a plugin can add.
package coupon

import (
	"bytes"
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net/http"

	"github.com/edge/edge/plugin"
)

// Module is what edge is given, by edge.Main or by load_module.
var Module = plugin.Module{
	Name:       "coupon",
	Directives: []plugin.Declaration{secret, required, footer},
	Variables: []plugin.Variable{
		{Name: "coupon", Help: "The code in a valid Coupon header.", Get: validCode, Cached: true},
	},
	Setup: setup,
	Build: build,
}

var (
	secret = plugin.Setting("coupon_secret", "TEXT", "", plugin.ParseText, "What coupons are signed with.").
		Within(plugin.HTTP)
	required = plugin.Flag("coupon_required", "off", "Refuses a request that has no valid coupon.").Guarding()
	footer   = plugin.Text("coupon_footer", "TEXT", "", "Ends each response with that text.")
)

// sign returns a coupon: its code, a dot and a signature.
func sign(c plugin.Config, code []byte) []byte {
	mac := hmac.New(sha256.New, []byte(secret.Get(c.HTTP())))
	mac.Write(code)
	return []byte(string(code) + "." + hex.EncodeToString(mac.Sum(nil)[:16]))
}

func validCode(r plugin.Request) []byte {
	coupon := r.Header().Get("Coupon")
	if code, _, _ := bytes.Cut(coupon, []byte(".")); hmac.Equal(coupon, sign(r.Block().Config(), code)) {
		return code
	}
	return nil
}

// build runs at load, for each block. A location that uses no coupons gets no handler, and pays nothing.
func build(b plugin.Block, chain plugin.Chain) error {
	if on, s := required.Find(b); on {
		if secret.Get(b) == "" {
			return s.Place(errors.New("it needs a coupon_secret"))
		}
		chain.Use(plugin.Access, admit)
	}
	if text := footer.Get(b); text != nil {
		chain.Use(plugin.Filter, func(r plugin.Request) plugin.Outcome { return addFooter(r, text.Eval(r)) })
	}
	return nil
}

func admit(r plugin.Request) plugin.Outcome {
	if validCode(r) == nil {
		return plugin.Status(http.StatusForbidden)
	}
	return plugin.Allow()
}

func addFooter(r plugin.Request, text []byte) plugin.Outcome {
	if response := r.Response(); response.Status == http.StatusOK && response.Header.Get("Content-Encoding") == nil {
		response.Length = -1
		response.Ranges = false
		r.WrapBody(func(next plugin.BodyWriter) plugin.BodyWriter { return footed{next, text} })
	}
	return plugin.Next()
}

// footed passes a body on as it is, and adds to its end.
type footed struct {
	plugin.BodyWriter
	text []byte
}

func (f footed) Close() error {
	_, err := f.Write(f.text)
	return cmp.Or(err, f.BodyWriter.Close())
}

func setup(c plugin.Config) error {
	return errors.Join(
		plugin.FallbackSteps.Define(c, "apology", apology),
		plugin.LuaModules.Define(c, "coupon", plugin.LuaModule{Functions: map[string]plugin.LuaFunction{
			"sign": func(_ plugin.LuaCall, args []any) ([]any, error) {
				if len(args) == 1 {
					if code, ok := args[0].(string); ok {
						return []any{sign(c, []byte(code))}, nil
					}
				}
				return nil, errors.New("sign takes one string")
			},
		}}),
	)
}

// apology is the fallback step "apology=CODE", which gives a coupon to a shopper who could not be served.
func apology(s *plugin.Statement, code string) (plugin.FallbackStep, error) {
	if code == "" {
		return nil, errors.New("apology needs a code, as in apology=SORRY10")
	}
	text := append([]byte("Please come back soon, with this coupon: "), sign(s.Config(), []byte(code))...)
	return func(r plugin.Request, commit func(plugin.Request)) bool {
		commit(r)
		r.Response().Status = http.StatusServiceUnavailable
		r.Response().Header.Set("Content-Type", []byte("text/plain"))
		r.Send(text)
		return true
	}, nil
}
