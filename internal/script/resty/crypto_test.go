package resty_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edge/edge/internal/testkit/edgetest"
)

// startCrypto serves code, which has the modules of testdata, and the common libraries as locals.
func startCrypto(w *edgetest.World, timeout, code string) {
	w.Helper()
	startWithTestdata(w, timeout, `
		local support, jwt, aes = require "support", require "resty.jwt", require "resty.aes"
		local openssl = require "resty.openssl"
		openssl.load_modules()
		local bn, cipher, kdf, pkey = openssl.bn, openssl.cipher, openssl.kdf, openssl.pkey
		local read, key16 = support.read, ("k"):rep(16)
		`+code)
}

func TestCryptographyGivesWhatNginxDoes(t *testing.T) {
	for _, name := range []string{"vectors", "ciphers", "keys", "verify", "refusals"} {
		t.Run(name, func(t *testing.T) {
			want, err := os.ReadFile(filepath.Join("testdata", name+".txt"))
			if err != nil {
				t.Fatal(err)
			}
			edgetest.Run(t, func(w *edgetest.World) {
				startCrypto(w, "5m", `require "`+name+`"`)
				w.Get("/").Want(200, string(want))
			})
		})
	}
}

func TestEveryAlgorithmReadsItsOwnTokens(t *testing.T) {
	want, err := os.ReadFile("testdata/verify.txt")
	if err != nil {
		t.Fatal(err)
	}
	edgetest.Run(t, func(w *edgetest.World) {
		startCrypto(w, "5m", `local lines = {}
			support.show = function(...) lines[#lines + 1] = table.concat({...}, " ") end
			require "sign"
			support.show = show
			support.read = function(name) return name == "signed.txt" and table.concat(lines, "\n") or read(name) end
			require "verify"`)
		w.Get("/").Want(200, string(want))
	})
}

func TestWhatIsUnsafeOrUnsupportedIsRefused(t *testing.T) {
	const helpers = `
		local function seal(key, header) return jwt:sign(key, {header = header, payload = {}}) end
		local function reason(...) return jwt:verify(...).reason end
		local function forged(header) return jwt:jwt_encode(header) .. ".AAAA.AAAA.AAAA.AAAA" end
		local function by_secret(key, header) return reason(key, seal(key, header)) end
		local PBES2 = "PBES2-HS256+A128KW"
		local function with_rounds(rounds, whitelist)
			jwt:set_alg_whitelist(whitelist)
			return reason("p", forged({alg = PBES2, enc = "A128GCM", p2s = "AA", p2c = rounds}))
		end`
	for _, c := range [][2]string{
		{`with_rounds(10000)`, "AES key unwrap failed"},
		{`with_rounds(10001)`, "p2c is more than 10000"},
		{`with_rounds(10001, {[PBES2] = 1})`, "AES key unwrap failed"},
		{`with_rounds("1e9", {[PBES2] = 1})`, "p2c is more than 100000"},
		{`by_secret("", {alg = "HS256"})`, "the secret is empty"},
		{`by_secret(function() return "" end, {alg = "HS256", kid = "a"})`, "the secret is empty"},
		{`reason("", forged({alg = PBES2, enc = "A128GCM", p2s = "AA", p2c = 1}))`, "the secret is empty"},
		{`by_secret(function() return read("keys/rsa.pub") end, {alg = "HS256", kid = "a"})`, "cannot be a secret"},
		{`by_secret(read("keys/rsa.pub"), {alg = "HS256"})`, "a public key cannot be a secret"},
		{`by_secret(read("keys/rsa.crt"), {alg = "HS512"})`, "a public key cannot be a secret"},
		{`by_secret(read("keys/p256.pub"), {alg = PBES2, enc = "A128GCM"})`, "a public key cannot be a secret"},
		{`by_secret(read("keys/rsa.crt") .. read("keys/rsa.key"), {alg = "HS256"})`, "everything is awesome"},
		{`reason(key16, forged({alg = "dir", enc = "A128GCM", zip = "DEF"}))`, "does not support zip"},
		{`reason(key16, seal(key16, {alg = "dir", enc = "A128GCM"}):sub(1, -21))`, "the tag is too short"},
		{`reason(key16:rep(2), seal(("x"):rep(32), {alg = "dir", enc = "A128CBC-HS256"}))`, "signature mismatch"},
		{`reason(read("keys/p256.key"), forged({alg = "ECDH-ES", enc = "A128GCM",
			epk = {kty = "EC", crv = "P-256", x = "AQ", y = "AQ"}}))`, "failed to load ephemeral public key"},
		{`with_rounds(1, {RS256 = 1})`, "whitelist unsupported alg"},
		{`(function() jwt:set_trusted_certs_file(support.path("keys/root.crt"))
			local header = {alg = "ES256", x5c = {ngx.encode_base64(read("keys/stranger.crt"))}}
			return reason(nil, seal(read("keys/p256.key"), header)) end)()`, "isn't trusted: self-signed"},
		{`reason("s", jwt:jwt_encode("5") .. ".e30.x")`, "invalid header"},
		{`reason("s", jwt:jwt_encode({alg = {}}) .. ".e30.x")`, "Unsupported algorithm"},
		{`cipher.new("chacha20-poly1305"):decrypt(key16:rep(2), key16:sub(1, 12), "no tag")`, "bad decrypt"},
		{`aes:new("p", nil, aes.cipher(128, "gcm")):decrypt("no tag")`, "EVP_DecryptFinal_ex failed"},
		{`aes:new(key16, nil, aes.cipher(128, "gcm"), {iv = ""})`, "failed to set IV length"},
		{`aes.cipher(128, "xts")`, "there is no cipher"},
		{`pkey.new({bits = 65536})`, "bits out of range"},
		{`pkey.new({params = {n = bn.new(1):lshift(20000), e = bn.new(3)}})`, "at most 16384 bits"},
		{`pkey.new({type = "EC", curve = "secp256k1"})`, "unknown curve"},
		{`pkey.new(read("keys/rsa.key")):sign("x", nil, 5)`, "does not support padding 5"},
		{`pkey.new(read("keys/rsa.key")):sign("x", nil, nil, {"digest:md5"})`, "control strings"},
		{`pkey.new(read("keys/rsa.pub")):sign("x")`, "missing private key"},
		{`pkey.new(read("keys/encrypted.key"), {passphrase = "wrong"})`, "bad decrypt"},
		{`kdf.derive({type = kdf.SCRYPT, outlen = 8, scrypt_N = 2, scrypt_r = 1, scrypt_p = 1e9})`, "N*r*p"},
		{`kdf.derive({type = kdf.SCRYPT, outlen = 8, scrypt_N = 2^17, scrypt_r = 8, scrypt_p = 1})`, "memory limit"},
		{`kdf.derive({type = kdf.PBKDF2, outlen = 1e12})`, "outlen must be"},
		{`kdf.new("HKDF"):derive(8, {label = "x"})`, `does not support the parameter "label"`},
		{`openssl.digest.new("sha256", "fips=yes")`, "does not support properties"},
		{`openssl.digest.new("sha256"):set_params({})`, "not supported by edge"},
		{`openssl.mac.new(key16, "CMAC", "aes-128-cbc")`, "only HMAC"},
		{`bn.new(2):exp(1e9)`, "at most 65536 bits"},
		{`bn.new(2) / 0`, "division by zero"},
	} {
		edgetest.Run(t, func(w *edgetest.World) {
			startCrypto(w, "5m", helpers+` show(pcall(function() return `+c[0]+` end))`)
			if got := w.Get("/").Want(200).Body; !strings.Contains(got, c[1]) {
				w.Errorf("%s\ngave %q, want %q", c[0], got, c[1])
			}
		})
	}
}

func TestALongCallStopsAtTheTimeLimit(t *testing.T) {
	for _, call := range []string{
		`kdf.derive({type = kdf.PBKDF2, outlen = 1e6, pbkdf2_iter = 1e9})`,
		`aes:new("p", nil, nil, nil, 2e9)`,
		`while true do bn.generate_prime(4096, true) end`,
		`require("ffi-zlib").inflateGzip(function() return "" end, print)`,
	} {
		w := edgetest.New(t)
		startCrypto(w, "50ms", call)
		w.Get("/").Want(500)
		w.WantLogged("longer than lua_timeout")
	}
}

// The VM would turn a panic into an error, with Go's words in it.
func TestNoArgumentsCauseAPanic(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		startCrypto(w, "5m", `
			local evp = require "resty.evp"
			local started = cipher.new("aes-128-gcm")
			started:init(key16, key16:sub(1, 12))
			local objects = {
				aes, aes:new("p"), aes:new("p", nil, aes.cipher(256, "gcm")), started, cipher.new("aes-128-wrap"),
				cipher.new("aes-128-cfb1"), bn.new(7), kdf.new("HKDF"), kdf.new("PBKDF2"), openssl.digest.new(),
				pkey.new(read("keys/p256.key")), pkey.new(read("keys/rsa.pub")), pkey.new({type = "X25519"}),
				pkey.new({type = "Ed25519"}), openssl.x509.new(read("keys/rsa.crt")), require("resty.hmac"):new("k"),
				evp.ECSigner:new(read("keys/p256.key")), evp.ECVerifier:new(evp.PublicKey:new(read("keys/rsa.pub"))),
				evp.RSAEncryptor:new(evp.PublicKey:new(read("keys/p256.pub"))), openssl.rand, openssl.mac, openssl.ssl,
			}
			local values = {false, 0, -1, 9, 0 / 0, "", key16, "sha1", {}, {params = {}, type = "Ed25519"}, bn.new()}
			local random = 1
			local function any()
				random = random * 16807 % 2147483647
				return values[random % (#values + 1)]
			end
			for _, object in ipairs(objects) do
				for name, member in pairs(getmetatable(object) and getmetatable(object).__index or object) do
					-- Those would spend the test on making keys.
					local makes_keys = object.is_private and name == "new"
					for round = 1, type(member) == "function" and not makes_keys and 150 or 0 do
						local first = round % 3 == 0 and any() or object
						local _, err = pcall(member, first, any(), any(), any(), any(), any(), any())
						if type(err) == "string" and (err:find("runtime error") or err:find("crypto/%a+: ")) then
							show(name, err)
						end
					end
				end
			end
			ngx.print("done")`)
		w.Get("/").Want(200, "done")
	})
}

func TestACopyThatNeedsFFIIsPassedOver(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		for _, name := range []string{"aes", "hmac", "evp", "openssl/pkey", "jwt"} {
			w.Write("lib/resty/"+name+".lua", `require "ffi" return "copy"`)
		}
		start(w, 1, `for name in ("aes hmac evp jwt openssl.pkey"):gmatch("%S+") do
			show(require("resty." .. name) == "copy") end`)
		w.Get("/").Want(200, "false;false;false;false;false;")
	})
}

func TestASocketGivesItsPeersCertificate(t *testing.T) {
	keys, err := filepath.Abs("testdata/keys")
	if err != nil {
		t.Fatal(err)
	}
	edgetest.Run(t, func(w *edgetest.World) {
		w.Start(fmt.Sprintf(`server { listen 127.0.0.1:8443 ssl;
			ssl_certificate %[1]s/rsa.crt; ssl_certificate_key %[1]s/rsa.key; }`, keys),
			`location / { content_by_lua_block {
				local ssl, socket = require "resty.openssl.ssl", assert(ngx.socket.connect("127.0.0.1", 8443))
				ngx.say((ssl.from_socket(socket)))
				assert(socket:sslhandshake())
				ngx.say(ssl.from_socket(socket):get_peer_certificate():get_subject_name():find("CN").blob)
			} }`)
		w.Get("/").Want(200, "nil\nshop.example\n")
	})
}
