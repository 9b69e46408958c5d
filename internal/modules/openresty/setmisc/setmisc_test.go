package setmisc_test

import (
	"regexp"
	"testing"

	"github.com/edge/edge/internal/testkit/edgetest"
)

// The answers are those of nginx with set-misc.
func TestDirectivesAssignInTurn(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		w.Start("", `location ~ ^/(.*) {
			set_encode_hex $capture $1;
			set_unescape_uri $q $arg_q;
			set_if_empty $q none;
			set_hmac_sha256 $long key $q;
			set_encode_base64url $long;
			set_hmac_sha1 $short key $q;
			set_encode_hex $short;
			set_md5 $sum $q;
			set_quote_json_str $q;
			return 200 "$capture $q $long $short $sum";
		}`)
		w.Get("/a%20b?q=x+%22y").Want(200, `6125323062 "x \"y" CzJLHGVaD5U3412SNKqm9DmRxOry_wrpzuzvrCha1xM `+
			"5150530b8bc27bf6993d0c30e142e6f90a5f5dd7 4387eed218a0a3b967d66aa8339df79b")
		w.Get("/a").Want(200, `61 "none" OtP9CUg1SCoIaTx0gbRFXAVS2F-eiLveYV8swxjQ1KQ `+
			"7430fa2b7f26fc35236df69f4b3428bffc73c3ae 334c4a4c42fdb79d7ebc3e73b517e6f8")
	})
}

func TestRandomValuesAndBadOperands(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		w.Start("", `location / {
			set_random $number $arg_from 5;
			set_secure_random_lcalpha $text $arg_length;
			set_decode_hex $bytes $arg_hex;
			return 200 "$number $text $bytes";
		}`)
		got := w.Get("/?from=7&length=64&hex=6A").Want(200).Body
		if !regexp.MustCompile(`^[5-7] [a-z]{64} j$`).MatchString(got) {
			w.Errorf("got %q", got)
		}
		w.Get("/?from=9223372036854775807&length=1").Want(200)
		for _, query := range []string{"from=-1&length=1", "from=1&length=65", "from=1", "from=1&length=1&hex=6"} {
			w.Get("/?" + query).Want(500)
		}
	})
}
