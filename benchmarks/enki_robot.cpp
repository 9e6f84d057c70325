// A Khepera on a pseudo-terminal, with Enki's physics, infrared sensors and camera renderer.
//   g++ -O2 -std=c++17 enki_robot.cpp -lenki -o enki_robot && ./enki_robot LINK [key=value ...]
//   g++ -O2 -std=c++17 -shared -fPIC enki_robot.cpp -lenki -o libenki_robot.so      (for ctypes)
#include <enki/robots/khepera/Khepera.h>
#include <fcntl.h>
#include <poll.h>
#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <map>
#include <random>
#include <sstream>

using Options = std::map<std::string, double>;  // lengths in cm, as in Enki
Options with_sensors(Options options) {  // each one reads floor + gain * Enki's value, and its noise is added last
    for (char k = '0'; k < '8'; k++) options[std::string("gain") + k] = 1, options[std::string("floor") + k] = 0;
    return options;
}
const Options DEFAULTS = with_sensors({
    {"width", 50}, {"height", 60}, {"seed", 1},
    {"stripes", 1}, {"narrowest", 0.5}, {"widest", 5}, {"black", 0}, {"white", 1},
    {"left_gain", 1}, {"right_gain", 1}, {"lag", 0},          // lag in s; Enki's wheels have none
    {"left_size", 1}, {"right_size", 1},                      // of the wheels, which their encoders cannot tell
    {"blur", 9}, {"pixel_noise", 2}, {"camera_ahead", 0},     // degrees (0: one ray); grey levels; cm
    {"infrared_noise", 20},                                   // counts; 20 is Enki's own
    {"stall", 0},                                             // 1: walls hold the robot; 0: it slides
    {"slip", 0},                                              // 1: the wheels of a robot that is held turn on
    {"ground_speeds", 0},                                     // 1: E and H report motion over the floor
    {"time_scale", 1}, {"lockstep", 0}});                    // lockstep: each D takes 100 ms, and no clock
constexpr double DT = 0.01, WHEELBASE = 5.2, UNIT = 0.8, PULSE = 0.008, DEGREE = M_PI / 180;

// Enki's world walls take no texture, so its camera is shown four textured lines in the same place.
struct Camera : Enki::CircularCam {
    using CircularCam::CircularCam;
    using CircularCam::drawTexturedLine;
};

// Debian's Enki 1.6.99 keeps a ray's last value when the wall goes out of range (fixed upstream in 7dbaa0b).
struct Rays : Enki::IRSensor {
    static void clear(IRSensor* sensor) { (sensor->*&Rays::rayValues).assign(3, 0); }
};

struct Robot {
    Options o;
    Enki::World world{o["width"], o["height"]};
    Enki::Khepera* body = new Enki::Khepera;  // the world owns it
    Enki::IRSensor* ring[8] = {&body->infraredSensor0, &body->infraredSensor1, &body->infraredSensor2, &body->infraredSensor3,
                               &body->infraredSensor4, &body->infraredSensor5, &body->infraredSensor6, &body->infraredSensor7};
    Camera wide{body, {o["camera_ahead"], 0}, 0, 0, 80 * DEGREE, 321}, k213{body, {o["camera_ahead"], 0}, 0, 0, 18 * DEGREE, 64};
    Enki::Point corners[5] = {{0, 0}, {world.w, 0}, {world.w, world.h}, {0, world.h}, {0, 0}};
    Enki::Texture walls[4];
    std::mt19937 random{unsigned(o["seed"])};
    const double gain[2] = {o["left_gain"], o["right_gain"]}, catch_up = o["lag"] ? 1 - exp(-DT / o["lag"]) : 1;
    const double size[2] = {o["left_size"], o["right_size"]};
    const bool stalls = o["stall"], slips = o["slip"];
    double ir_gain[8], ir_floor[8];
    double time = 0, target[2] = {}, speed[2][2] = {}, travel[2][2] = {}, zero[2] = {};  // [wheel, floor][left, right]
    long contact_steps = 0;
    FILE* log = nullptr;

    double uniform(double a, double b) { return std::uniform_real_distribution<>(a, b)(random); }

    explicit Robot(const Options& options) : o(options) {
        world.setRandomSeed(random()), srand(random());
        for (int k = 0; k < 8; k++) ir_gain[k] = o["gain" + std::to_string(k)], ir_floor[k] = o["floor" + std::to_string(k)];
        const double r = body->getRadius();
        body->pos = {uniform(r, world.w - r), uniform(r, world.h - r)}, body->angle = uniform(-M_PI, M_PI);
        bool white = random() % 2;
        double left = 0;
        for (int w = 0; w < 4; w++)
            for (int mm = 0; mm < (corners[w + 1] - corners[w]).norm() * 10; mm++, left -= 0.1) {
                if (left <= 0) white = !white, left += uniform(o["narrowest"], o["widest"]);
                const double grey = o[white || !o["stripes"] ? "white" : "black"];
                walls[w].emplace_back(grey, grey, grey);
            }
        world.addObject(body);
        step();
    }

    void step() {
        const Enki::Point from = body->pos;
        const double angle = body->angle, l = body->leftEncoder, r = body->rightEncoder, rim = body->getRadius() + 1e-6;
        body->leftSpeed += (target[0] * gain[0] * size[0] - body->leftSpeed) * catch_up;
        body->rightSpeed += (target[1] * gain[1] * size[1] - body->rightSpeed) * catch_up;
        for (auto* sensor : ring) Rays::clear(sensor);
        world.step(DT), time += DT;
        const auto [x, y] = body->pos;
        const bool contact = std::min({x, y, world.w - x, world.h - y}) < rim;
        speed[0][0] = l / size[0], speed[0][1] = r / size[1];
        if (contact && stalls) {
            const double spin = l * r < 0 ? (fabs(l) < fabs(r) ? l : -r) : 0;
            body->pos = from, body->angle = angle - 2 * spin * DT / WHEELBASE;
            if (!slips) speed[0][0] = spin, speed[0][1] = -spin;
        }
        const double ahead = (body->pos - from) * Enki::Vector(cos(angle), sin(angle)) / DT;
        const double turn = Enki::normalizeAngle(body->angle - angle) * WHEELBASE / 2 / DT;
        speed[1][0] = ahead - turn, speed[1][1] = ahead + turn;
        for (int i = 0; i < 4; i++) travel[i / 2][i % 2] += speed[i / 2][i % 2] * DT;
        contact_steps += contact;
        if (log)
            fprintf(log, "%.2f,%.3f,%.3f,%.4f,%.3f,%.3f,%.3f,%.3f,%d\n", time, body->pos.x, body->pos.y, body->angle,
                    speed[0][0], speed[0][1], speed[1][0], speed[1][1], contact);
    }

    std::vector<long> infrared() {
        std::vector<long> values;
        const double noise = o["infrared_noise"];
        for (int k = 0; k < 8; k++) {
            const double clean = ring[k]->getRayValue(0) + ring[k]->getRayValue(1) + ring[k]->getRayValue(2);
            values.push_back(std::clamp(lround(Enki::gaussianRand(ir_floor[k] + ir_gain[k] * clean, noise)), 0L, 1023L));
        }
        return values;
    }

    std::vector<long> look(bool paper) {  // the first pixel is on the left; Enki's first is on the right
        Camera& camera = paper ? wide : k213;
        camera.init(DT, &world);
        for (int w = 0; w < 4; w++) camera.drawTexturedLine(corners[w], corners[w + 1], walls[w]);
        const int count = paper ? 16 : 64, half = paper ? std::min(lround(o["blur"]), 19L) : 0;  // rays are 0.5 degrees apart
        const double noise = o["pixel_noise"];
        std::vector<long> pixels;
        for (int p = 0; p < count; p++) {
            const int centre = paper ? lround(160 + 2 * 150 * (0.5 - (p + 0.5) / 16)) : 63 - p;
            double sum = 0;
            for (int ray = centre - half; ray <= centre + half; ray++) sum += camera.image[ray].r();
            pixels.push_back(std::clamp(lround(Enki::gaussianRand(255 * sum / (2 * half + 1), noise)), 0L, 255L));
        }
        return pixels;
    }

    std::string answer(const std::string& request) {
        auto list = [](std::string head, const std::vector<long>& values, size_t first = 0, size_t count = 64, size_t stride = 1) {
            for (size_t i = first; i < values.size() && count--; i += stride) head += "," + std::to_string(values[i]);
            return head;
        };
        const int from = o["ground_speeds"] != 0;
        const char* text = request.c_str();
        int a, b;
        char letter;
        if (sscanf(text, "D,%d,%d", &a, &b) == 2) {
            if (o["lockstep"]) step(), step();  // the wire's delay
            target[0] = std::clamp(a, -127, 127) * UNIT, target[1] = std::clamp(b, -127, 127) * UNIT;
            for (int i = 0; o["lockstep"] && i < 8; i++) step();
            return "d";
        }
        if (sscanf(text, "G,%d,%d", &a, &b) == 2) return zero[0] = travel[from][0] - a * PULSE, zero[1] = travel[from][1] - b * PULSE, "g";
        if (request == "?" && o["lockstep"]) return "?,lockstep";
        if (request == "B") return "b,5.02,5.01";
        if (request == "E") return list("e", {lround(speed[from][0] / UNIT), lround(speed[from][1] / UNIT)});
        if (request == "H") return list("h", {lround((travel[from][0] - zero[0]) / PULSE), lround((travel[from][1] - zero[1]) / PULSE)});
        if (request == "K") return "k,0,1,0,0,1,0";
        if (request == "N") return list("n", infrared());
        if (request == "O") return list("o", std::vector<long>(8, 500));  // Enki has no lamp: always dark
        if (request == "T,3,N") return list("t,3,n", look(true));
        if (const int fields = sscanf(text, "T,2,%c,%d", &letter, &a); fields >= 1) {
            const std::string head = std::string("t,2,") + char(tolower(letter));
            const auto image = look(false);
            if (letter == 'B') return head + ",1,0";
            if (letter == 'U') return head;
            if (letter == 'N' || letter == 'S' || letter == 'T') return list(head, image, 0, 64, letter == 'N' ? 1 : letter == 'S' ? 2 : 4);
            if (letter == 'O') return list(head, {std::max_element(image.begin(), image.end()) - image.begin()});
            if (letter == 'P') return list(head, {std::min_element(image.begin(), image.end()) - image.begin()});
            if ((letter == 'Q' || letter == 'R') && fields == 2 && a >= 0) return list(head, image, a, letter == 'Q' ? 8 : 16);
        }
        return "z,Command not found";
    }
};

bool set(Options& options, const std::string& word) {
    char key[32];
    double value;
    return sscanf(word.c_str(), "%31[a-z0-9_]=%lf", key, &value) == 2 && options.count(key) && (options[key] = value, true);
}

extern "C" {
Robot* robot_new(const char* words) {
    Options options = DEFAULTS;
    std::istringstream stream(words);
    for (std::string word; stream >> word;)
        if (!set(options, word)) return nullptr;
    return new Robot(options);
}
void robot_free(Robot* r) { delete r; }
const char* robot_answer(Robot* r, const char* request) {  // valid until the next call
    static std::string reply;
    return (reply = r->answer(request)).c_str();
}
void robot_truth(Robot* r, double* out) {  // s, x, y, angle, each wheel's travel over the floor, steps in contact
    for (double value : {r->time, r->body->pos.x, r->body->pos.y, r->body->angle, r->travel[1][0], r->travel[1][1],
                         double(r->contact_steps)})
        *out++ = value;
}
}

static volatile std::sig_atomic_t ended;

int main(int argc, char** argv) {
    Options options = DEFAULTS;
    std::string log;
    bool valid = argc > 1 && argv[1][0] != '-';
    for (int i = 2; i < argc; i++)
        if (std::string(argv[i]).rfind("log=", 0) == 0) log = argv[i] + 4;
        else valid &= set(options, argv[i]);
    if (!valid) {
        fprintf(stderr, "usage: enki_robot LINK [log=FILE]");
        for (auto& [key, value] : DEFAULTS) fprintf(stderr, " [%s=%g]", key.c_str(), value);
        return fputc('\n', stderr), 2;
    }
    Robot robot(options);
    if (!log.empty() && !(robot.log = fopen(log.c_str(), "w"))) return perror(log.c_str()), 1;
    if (robot.log) fputs("s,x_cm,y_cm,angle,wheel_l,wheel_r,floor_l,floor_r,contact\n", robot.log);
    const int master = posix_openpt(O_RDWR | O_NOCTTY);
    if (master < 0 || grantpt(master) || unlockpt(master) || symlink(ptsname(master), argv[1])) return perror(argv[1]), 1;
    const int slave = open(ptsname(master), O_RDWR | O_NOCTTY);  // held open, so that clients may come and go
    termios mode;
    tcgetattr(slave, &mode), cfmakeraw(&mode), tcsetattr(slave, TCSANOW, &mode);
    for (int number : {SIGINT, SIGTERM}) std::signal(number, [](int) { ended = 1; });
    printf("ready on %s\n", argv[1]), fflush(stdout);

    const auto start = std::chrono::steady_clock::now();
    for (std::string request; !ended;) {
        pollfd line{master, POLLIN, 0};
        char bytes[256];
        const ssize_t count = poll(&line, 1, 10) > 0 ? read(master, bytes, sizeof bytes) : 0;
        const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
        while (!options["lockstep"] && robot.time < elapsed.count() * options["time_scale"]) robot.step();
        for (ssize_t i = 0; i < count; i++) {
            if (bytes[i] != '\n' && bytes[i] != '\r') request += bytes[i];
            else if (!request.empty()) dprintf(master, "%s\r\n", robot.answer(request).c_str()), request.clear();
        }
    }
    if (robot.log) fclose(robot.log);
    return unlink(argv[1]);
}
